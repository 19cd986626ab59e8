"""pip makes a wheel that works away from the checkout, and beside PyTorch."""

import os
import re
import subprocess
import sys
import venv
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ["TROUPE"]).parent
CONDA = Path(sys.prefix)
OFFLINE = ["--no-index", "--no-deps", "--disable-pip-version-check"]
PIP_WHEEL = [sys.executable, "-m", "pip", "wheel", ROOT, "--no-build-isolation", *OFFLINE]

TRAINING = """
import pandas as pd
frame = pd.DataFrame({"city": [f"c{row % 7}" for row in range(400)],
                      "price": [row % 13 / 4 for row in range(400)]})
frame.to_parquet("rows.parquet")

import troupe
model = troupe.Classifier(model="deepfm", nodes=2).fit(frame, frame["city"] < "c3")
model.save("model.safetensors")
print(troupe.__file__, *model.predict_proba(frame)[:, 1], sep="\\n")
"""

# Each runs its own OpenMP and oneDNN, before and after the other has.
BESIDE_TORCH = """
import sys

def score():
    import troupe
    return troupe.load("model.safetensors").predict("rows.parquet")["probability"]

def convolve():
    import torch
    assert torch.backends.mkldnn.is_available()
    sums = torch.nn.functional.conv2d(torch.ones(8, 16, 32, 32), torch.ones(16, 16, 3, 3))
    assert sums.eq(16 * 3 * 3).all()

if sys.argv[1] == "torch":
    convolve()
else:
    # Troupe then loads the libraries that all later imports share.
    __import__("troupe").__version__
before = score()
convolve()
assert before.equals(score())
print(*before, sep="\\n")
"""


def run(*command, folder, status=0, **variables):
    """In an activated conda environment, with no way to the checkout or to Apache Arrow."""
    environment = {"PATH": f"{CONDA}/bin:/usr/bin:/bin", "CONDA_PREFIX": str(CONDA),
                   "HOME": str(folder), **variables}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("with a space")


@pytest.fixture(scope="module")
def installed(folder):
    """The `bin` of a new environment with the wheel."""
    run(*PIP_WHEEL, "-Ccmake.source-dir=tests/python/built",
        f"-Ccmake.define.TROUPE_BUILD={BUILD}", folder=folder)
    wheel, = folder.glob("troupe-*-py3-none-linux_*.whl")
    if os.environ.get("TROUPE_PORTABLE_WHEEL"):
        run("auditwheel", "repair", "--zip-compression-level=0", wheel, folder=folder)
        wheel, = folder.glob("wheelhouse/troupe-*-py3-none-manylinux*.whl")
    venv.create(folder / "venv", system_site_packages=True, symlinks=True)
    programs = folder / "venv" / "bin"
    run(programs / "python", "-m", "pip", "install", *OFFLINE, wheel, folder=folder)
    return programs


@pytest.fixture(scope="module")
def scores(folder, installed):
    """Leaves a model and its rows in the folder."""
    package, *lines = run(installed / "python", "-c", TRAINING, folder=folder).stdout.splitlines()
    assert Path(package).is_relative_to(installed.parent)
    assert len(set(lines)) > 7
    return pytest.approx([float(line) for line in lines], abs=1e-5)


def test_the_command_scores_parquet_as_python_scores_the_frame(folder, installed, scores):
    # What lies among the data must not run in place of pyarrow.
    data = folder / "data"
    data.mkdir()
    (data / "pyarrow.py").write_text("raise SystemExit('this ran')")
    printed = run(installed / "troupe", "predict", "../model.safetensors", "../rows.parquet",
                  folder=data).stdout
    assert [float(line) for line in printed.split()[1:]] == scores


def test_the_command_has_the_programs_status_and_the_wheels_version(folder, installed):
    assert "absent.json" in run(installed / "troupe", "check", "absent.json", folder=folder,
                                status=2).stderr
    version = run(installed / "troupe", "--version", folder=folder).stdout.split()[1]
    assert any(installed.parent.glob(f"lib/*/site-packages/troupe-{version}.dist-info"))


@pytest.mark.parametrize("first", ["torch", "troupe"])
def test_it_scores_beside_pytorch(folder, installed, scores, first):
    printed = run(installed / "python", "-c", BESIDE_TORCH, first, folder=folder).stdout
    assert [float(line) for line in printed.split()] == scores


def test_the_library_exports_only_the_c_api(folder):
    symbols = run("nm", "--dynamic", "--defined-only", "--just-symbols", BUILD / "libtroupe.so",
                  folder=folder).stdout.split()
    assert "troupe_model_load" in symbols
    assert [symbol for symbol in symbols if not symbol.startswith("troupe_")] == []


def test_a_build_takes_nothing_from_conda(tmp_path):
    assert (CONDA / "lib" / "cmake" / "absl").exists(), "nothing would tempt CMake"
    run(*PIP_WHEEL, f"-Cbuild-dir={tmp_path}", "-Cbuild.targets=help", "-Cinstall.components=none",
        folder=tmp_path, CMAKE_PREFIX_PATH=str(CONDA), CXX="x86_64-conda-linux-gnu-c++",
        CXXFLAGS=f"-isystem {CONDA}/include", LDFLAGS=f"-L{CONDA}/lib")
    rules = (tmp_path / "build.ninja").read_text()
    settings = "".join(re.findall(r"(?m)^  (?:DEFINES|FLAGS|INCLUDES|LINK_\w+) = .*", rules))
    assert "libabsl_hash" in settings and str(CONDA) not in settings
    assert 'TROUPE_PROGRAM_FOLDER=\\"/usr/local/bin\\"' in settings


def test_a_missing_package_is_named_with_the_command_that_installs_it(tmp_path):
    said = run(*PIP_WHEEL, "-Ccmake.define.CMAKE_DISABLE_FIND_PACKAGE_simdjson=ON", folder=tmp_path,
               status=1).stderr
    assert re.search(r"Troupe needs simdjson\.(?s:.*)sudo apt-get install .*libsimdjson-dev", said)
