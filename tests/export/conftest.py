import pytest

from edgecap.inference.bundle import load_bundle


@pytest.fixture(scope="session")
def features(clips):
    from tests.export import toys

    return toys.features_of(clips.values())


@pytest.fixture(scope="session")
def toy_model(features):
    from tests.export import toys

    return toys.make(toys.Biased, features)


@pytest.fixture(scope="session")
def exporter(toy_model, features):
    from edgecap_export.exporter import Exporter

    return Exporter(toy_model, features)


@pytest.fixture(scope="session")
def exported(exporter, tmp_path_factory):
    """The toy at every precision: its bundle and the report."""
    folder = tmp_path_factory.mktemp("toy")
    report = exporter.write(folder, ("float", "fp16", "int8", "int8-tensorrt"))
    return load_bundle(folder), report
