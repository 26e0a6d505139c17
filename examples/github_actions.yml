# Copy this to .github/workflows/ in the repository of your own method, whose dependencies include any2track.
# Record each baseline once, with the same `check` command and --update, and commit it.
# A training varies between processors as it does between seeds, so give its baseline room: --tolerance 15 30 30
name: tracking
on: [push, pull_request]
permissions:
  contents: read

jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
      - run: pip install .
      - name: The committed policy scores as it did
        run: any2track check policies/released --against baselines/released.json
      - name: The method still learns
        # Steps, not minutes, so that a slow runner learns as much as a fast one.
        run: |
          any2track train my-method --optimizer bptt --steps 200000 --seed 0 --out runs/ci
          any2track check runs/ci --against baselines/short_training.json
