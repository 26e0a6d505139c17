"""A digest of the code that a result depends on. It reads the source, since an edit changes no version number."""

import ast
import hashlib
import sys
from collections.abc import Iterable
from functools import cache
from importlib.metadata import distribution, packages_distributions, version
from importlib.util import find_spec
from pathlib import Path

_OWN = ("any2track_algos", "any2track_envs", "any2track_robots")
# Parts of any2track_algos that cannot change a cell's result, so that editing them keeps finished cells.
_BYSTANDERS = "cli/", "deploy/", "gate.py", "matrix/cluster.py", "matrix/plan.py", "report/", "timing/"
_LIBRARIES = "gymnasium mujoco numba numpy opensimplex sb3-contrib scipy stable-baselines3 torch"

_distributions = cache(packages_distributions)


def plugin_packages(modules: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted({module.partition(".")[0] for module in modules} - {*_OWN}))


def code_version(modules: Iterable[str]) -> str:
    """Of this project, its numerical libraries, the plug-ins that hold `modules`, and what those import."""
    plugins, libraries = _reach(plugin_packages(modules))
    digest = hashlib.sha256()
    for package in (*_OWN, *plugins):
        for name, path in _sources(package).items():
            digest.update(hashlib.sha256(f"{package}/{name}".encode() + path.read_bytes()).digest())
    for library in sorted({*_LIBRARIES.split(), *libraries}):
        digest.update(f"{library} {version(library).partition('+')[0]}".encode())  # +cpu and +cu128 are one release
    return digest.hexdigest()[:16]


def local_sources(modules: Iterable[str]) -> list[Path]:
    """The files and folders of plug-in code that no installed package provides."""
    return [
        root for package in _reach(plugin_packages(modules))[0] if not _installed(package) for root in _roots(package)
    ]


def _reach(packages: Iterable[str]) -> tuple[list[str], set[str]]:
    """These packages and the uninstalled ones that they import in turn; and the libraries that any of them imports."""
    plugins, libraries = list(packages), set[str]()
    for package in plugins:  # grows as it goes
        for imported in plugin_packages(name for path in _sources(package).values() for name in _imports(path)):
            if imported in sys.stdlib_module_names or imported in plugins or not _roots(imported):
                continue
            if _installed(imported):
                libraries.update(_distributions().get(imported, ()))
            else:
                plugins.append(imported)
    return sorted(plugins), libraries


def _imports(path: Path) -> list[str]:
    try:
        nodes = list(ast.walk(ast.parse(path.read_bytes())))
    except SyntaxError:  # then nothing imports this file, or what it names
        return []
    plain = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    return plain + [
        node.module for node in nodes if isinstance(node, ast.ImportFrom) and node.module and not node.level
    ]


def _roots(package: str) -> list[Path]:
    spec = None if package == "__main__" else find_spec(package)  # a script may have no spec
    if spec is None:
        return []
    return [Path(root) for root in spec.submodule_search_locations or [spec.origin or ""] if root]


def _installed(package: str) -> bool:
    """From a release. One installed from a folder may have changed without a new version."""
    if not any({"site-packages", "dist-packages"} & {*root.parts} for root in _roots(package)):
        return False
    origins = (distribution(name).read_text("direct_url.json") or "" for name in _distributions().get(package, ()))
    return not any("dir_info" in origin or "vcs_info" in origin for origin in origins)


def _sources(package: str) -> dict[str, Path]:
    found = {
        path.relative_to(root).as_posix(): path
        for root in _roots(package)
        for path in ([root] if root.is_file() else [*root.rglob("*.py"), *root.rglob("*.xml")])
    }
    skipped = _BYSTANDERS if package == "any2track_algos" else ()
    return {name: found[name] for name in sorted(found) if not name.startswith(skipped)}
