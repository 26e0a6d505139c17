"""Parts that methods share: networks, the SOAP optimizer, budgets and run folders."""
