"""Builds and exports the models that the benchmark needs besides the shipped bundle."""

import io
import warnings
from pathlib import Path

import onnx
import torch
from torch import nn

from benchmarks.cost import effb2
from benchmarks.cost.contenders import WINDOW
from benchmarks.cost.race import sound
from edgecap.inference.bundle_writer import write_bundle
from edgecap.inference.features import Floats, log_mel
from edgecap.inference.spec import SPECIAL_TOKENS, SearchRules
from edgecap_export.exporter import Exporter, describe, to_graphs
from edgecap_export.onnx_tools import OPSET
from edgecap_export.step import build_step
from edgecap_export.traced import Encode, trace_prepare
from edgecap_trainer.captioning.model import CaptionModel
from edgecap_trainer.cnn10.model import Cnn10Config, Cnn10Model
from edgecap_trainer.small.model.network import SmallModel
from edgecap_trainer.vocabulary import Vocabulary

# The paper's, for Clotho.
_CNN10_WORDS = 4367


def random_cnn10(steps: int) -> CaptionModel:
    torch.manual_seed(0)
    config = Cnn10Config(rules=_exactly(steps))
    return _settled(Cnn10Model(config, Vocabulary(_made_up(_CNN10_WORDS - len(SPECIAL_TOKENS)))))


def random_effb2(steps: int) -> CaptionModel:
    torch.manual_seed(0)
    vocabulary = Vocabulary(_made_up(effb2.WORDS - len(SPECIAL_TOKENS)))
    return _settled(effb2.EffB2Model(vocabulary, _exactly(steps)))


@torch.no_grad()
def with_more_words(model: SmallModel, factor: int) -> SmallModel:
    """The new words are scored at each step, but never chosen."""
    known = len(model.vocabulary)
    grown = model.grown({model.config.sounds[0]: _made_up((factor - 1) * known)})
    grown.permits[:, known:] = 0
    return grown.eval()


def export(model: CaptionModel, folder: Path, *precisions: str) -> Path:
    Exporter(model, _clips(model)).write(folder, precisions)
    return folder


def export_for_one_window(model: CaptionModel, folder: Path) -> Path:
    """The encoder has a fixed shape, which ONNX Runtime can optimise the most."""
    window = log_mel(sound(model.front_end.sample_rate)[:WINDOW].ravel(), model.front_end)
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        # The older tracer takes seconds for EfficientNet, where the newer takes a minute.
        torch.onnx.export(
            Encode(model).eval(),
            (torch.from_numpy(window),),
            file,  # type: ignore[arg-type]
            input_names=["features"],
            output_names=["frames"],
            opset_version=OPSET,
            dynamo=False,
        )
    encode = onnx.shape_inference.infer_shapes(onnx.load_from_string(file.getvalue()))
    step = build_step(model, has_word_bias=False)
    graphs = {"encode": encode, "prepare": trace_prepare(model), "step": step}
    write_bundle(folder, describe(model, graphs), {"float": to_graphs(graphs, "float")})
    return folder


def _exactly(steps: int) -> SearchRules:
    return SearchRules(min_words=steps - 1, max_words=steps - 1)


def _made_up(count: int) -> list[str]:
    return [f"word{number}" for number in range(count)]


def _clips(model: CaptionModel) -> list[Floats]:
    """Two seconds in every three."""
    seconds = sound(model.front_end.sample_rate)
    starts = range(0, len(seconds) - 1, 3)
    return [log_mel(seconds[start : start + 2].ravel(), model.front_end) for start in starts]


@torch.no_grad()
def _settled(model: CaptionModel) -> CaptionModel:
    """Fits the batch norms. Otherwise the maps fade to denormal numbers, which are slow."""
    for module in model.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = None
    model.train().encode(torch.stack([torch.from_numpy(clip) for clip in _clips(model)[::2]]))
    return model.eval()
