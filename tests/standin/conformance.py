"""Prints how the stand-ins differ from the real bindings, and exits 1 if they do.

    python -m tests.standin.conformance FOLDER...

Each folder holds one release of NVIDIA's bindings. `make check-bindings` fetches and checks them.
"""

import ctypes
import enum
import importlib
import inspect
import os
import re
import subprocess
import sys
from pathlib import Path

from edgecap.inference.backends.tensorrt.library import Library
from tests.standin import load


def differences(ours, real, place):
    for name, member in vars(ours).items():
        is_constructor = name == "__init__" and len(inspect.signature(member).parameters) > 1
        if name.startswith("_") and not is_constructor:
            continue
        here = f"{place}.{name}"
        if not hasattr(real, name):
            yield f"{here} does not exist"
        else:
            yield from _compare(member, getattr(real, name), here)


def _compare(ours, real, place):
    if isinstance(ours, enum.EnumMeta):
        for name, member in ours.__members__.items():
            if not hasattr(real, name) or int(getattr(real, name)) != member.value:
                yield f"{place}.{name} is not {member.value}"
    elif inspect.isclass(ours):
        yield from differences(ours, real, place)
    elif inspect.isfunction(ours):
        names = list(inspect.signature(ours).parameters)
        overloads = _overloads(real, ours.__name__)
        if not any(_accepts(parameters, names) for parameters in overloads):
            yield f"{place} takes {overloads}, not {names}"
    elif inspect.isdatadescriptor(real):
        # A plain attribute of a stand-in class is one that edgecap sets.
        if not isinstance(ours, property) and real.fset is None:
            yield f"{place} is read-only"
    elif ours != real:
        yield f"{place} is {real!r}, not {ours!r}"


def _overloads(function, name):
    """Each as a list of parameters. Compiled functions have them only in their docstrings."""
    if inspect.isfunction(function):
        return [list(inspect.signature(function).parameters)]
    found = re.findall(rf"^(?:\d\. )?{name}\((.*)\)", function.__doc__ or "", re.MULTILINE)
    return [parameters.split(", ") if parameters else [] for parameters in found]


def _accepts(parameters, names):
    # "size_t count" in Cython, and "index: int = 0" in pybind11.
    real_names = [re.split("[:=]", parameter)[0].split()[-1] for parameter in parameters]
    optional = all("=" in parameter for parameter in parameters[len(names) :])
    return real_names[: len(names)] == names and optional


def load_empty_libraries(extension):
    """The bindings import once something defines the symbols of libnvinfer, however uselessly."""

    def read(*command):
        return subprocess.check_output([*command, extension], text=True)

    undefined = re.findall(r"^ +U (?!_?Py)(\w+)$", read("nm", "-D"), re.MULTILINE)
    source = "".join(f"long {name}(void) {{ return 0; }}" for name in undefined)
    for name in re.findall(r"libnv\w*\.so\.\d+", read("readelf", "-d")):
        path = extension.parents[1] / name
        command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{name}", "-o", path, "-xc", "-"]
        subprocess.run(command, input=source, text=True, check=True)
        ctypes.CDLL(str(path))


def check(folder):
    sys.path.insert(0, str(folder))
    sys.modules["simulated_gpu"] = load("simulated_gpu")
    extension = folder / "tensorrt_bindings" / "tensorrt.so"
    if not extension.exists():
        name = "cuda.bindings.runtime"
        return list(differences(load(name), importlib.import_module(name), name))
    load_empty_libraries(extension)
    real = importlib.import_module("tensorrt_bindings")
    os.environ["EDGECAP_TEST_TENSORRT"] = real.__version__
    # The logger needs no GPU, so it can run on the real base class.
    library = Library(real)
    real.ILogger.log(library.logger, real.ILogger.Severity.ERROR, "heard")
    assert "heard" in str(library.failure("log"))
    return list(differences(load("tensorrt"), real, "tensorrt"))


def main(folders):
    if len(folders) != 1:
        # A process can hold only one release.
        runs = [subprocess.run([sys.executable, "-m", __spec__.name, each]) for each in folders]
        return any(run.returncode for run in runs) if runs else __doc__
    folder = Path(folders[0]).resolve()
    found = check(folder)
    print(f"{folder.name}:", "\n".join(found) or "the stand-in matches")
    return bool(found)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
