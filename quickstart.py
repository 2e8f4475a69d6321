"""Install dawnchorus into .venv with uv, then run it. Any Python from 3.9 on can start this script.

python quickstart.py                   analyse a synthetic demo card into demo/survey
python quickstart.py CARDS [FLAGS]     analyse your cards into survey/; FLAGS are those of `dawnchorus run`
python quickstart.py --test [FLAGS]    run the tests; FLAGS are pytest's
"""

from __future__ import annotations

import hashlib
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
SCRIPTS = "Scripts" if os.name == "nt" else "bin"
ENVIRONMENT = ROOT / ".venv"
UV_ENVIRONMENT = ROOT / "build" / "uv"
SOURCE_DIRECTORIES = ("cli", "core", "flows", "models", "review", "sql", "tasks")
INSTALL_INPUTS = (".python-version", "pyproject.toml", "constraints.txt")


def run_step(*command: object, silent: bool = False) -> bool:
    return subprocess.run([str(part) for part in command], cwd=ROOT, capture_output=silent).returncode == 0


def find_uv() -> Path:
    """Return a private copy of uv, so that its version does not depend on the machine."""
    scripts = UV_ENVIRONMENT / SCRIPTS
    if shutil.which("uv", path=scripts):
        return scripts / "uv"
    if run_step(sys.executable, "-m", "venv", "--clear", UV_ENVIRONMENT, silent=True):
        run_step(scripts / "python", "-m", "pip", "install", "--quiet", "--constraint", "constraints.txt", "uv")
    uv = shutil.which("uv", path=scripts) or shutil.which("uv")
    if uv is None:
        sys.exit("uv could not be installed with pip. Install it (https://docs.astral.sh/uv/), then run this again.")
    return Path(uv)


def install_package(target: str) -> None:
    """Install `target`, unless it was installed from the same inputs in the same directory."""
    inputs = b"".join((ROOT / name).read_bytes() for name in INSTALL_INPUTS) + os.fsencode(ROOT) + target.encode()
    stamp = ENVIRONMENT / f"installed-{hashlib.sha256(inputs).hexdigest()[:16]}"
    if stamp.exists():
        return
    print(f"Installing dawnchorus and its libraries into {ENVIRONMENT}. This takes a few minutes, once.", flush=True)
    uv = (find_uv(), "--quiet", "--system-certs")
    install = (*uv, "pip", "install", "--python", ENVIRONMENT, "--compile-bytecode", "--constraint", "constraints.txt")
    # "auto" selects torch's CPU build where there is no GPU. It needs PyTorch's index, which some networks block.
    is_installed = run_step(*uv, "venv", "--allow-existing", ENVIRONMENT) and (
        run_step(*install, "--torch-backend", "auto", "--editable", target, silent=True)
        or run_step(*install, "--editable", target)
    )
    if not is_installed:
        sys.exit("The installation failed. Fix the cause given above, then run the same command again.")
    link_source()
    stamp.touch()


def link_source() -> None:
    """Mirror the package as plain directories, because editors and mypy cannot follow an editable install's finder."""
    package = ENVIRONMENT / "source" / "dawnchorus"
    package.mkdir(parents=True, exist_ok=True)
    for name in SOURCE_DIRECTORIES:
        link = package / name
        if os.name == "nt":  # a junction needs no privilege, unlike a symbolic link
            run_step("cmd", "/c", "rmdir", link, silent=True)
            run_step("cmd", "/c", "mklink", "/J", link, ROOT / name, silent=True)
        else:
            link.unlink(missing_ok=True)
            link.symlink_to(ROOT / name)
    for libraries in (*ENVIRONMENT.glob("lib/python*/site-packages"), *ENVIRONMENT.glob("Lib/site-packages")):
        (libraries / "dawnchorus-source.pth").write_text(os.path.relpath(package.parent, libraries))


def run_program(program: str, *arguments: object, cwd: Path | None = None) -> None:
    """Run a program of the environment, and exit with its status if it fails."""
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C also reaches the program, which reports it
    if status := subprocess.call([str(ENVIRONMENT / SCRIPTS / program), *map(str, arguments)], cwd=cwd):
        sys.exit(status)


def main(arguments: list[str]) -> None:
    if arguments[:1] in (["-h"], ["--help"]):
        print(__doc__)
    elif arguments[:1] == ["--test"]:
        install_package(".[dev]")
        run_program("pytest", "-n", "auto", "--maxprocesses", 4, "--dist", "loadfile", *arguments[1:], cwd=ROOT)
    elif arguments:
        install_package(".")
        has_survey = any(argument.partition("=")[0] == "--survey" for argument in arguments)
        run_program("dawnchorus", "run", *arguments, *([] if has_survey else ["--survey", "survey"]))
    else:
        install_package(".")
        card = ROOT / "demo" / "card"
        run_program("dawnchorus", "demo", card)
        run_program("dawnchorus", "run", card, "--survey", ROOT / "demo" / "survey", "--site", "Synthetic demo")


if __name__ == "__main__":
    main(sys.argv[1:])
