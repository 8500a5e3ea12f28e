"""YAMNet, the tagger that the encoder learns from."""

import zipfile
from pathlib import Path

import flatbuffers
import numpy as np
import torch
from ai_edge_litert import schema_py_generated as tflite
from ai_edge_litert.interpreter import Interpreter
from torch import Tensor

PATCH_ROWS = 96
EMBEDDING_WIDTH = 1024
_LOG_OFFSET = 0.001
# Tensors and operators of yamnet.tflite: the network proper, without its own front end.
_PATCH, _EMBEDDING, _LOGITS = 32, 115, 118
_NETWORK_OPERATORS = slice(16, 45)


class Teacher:
    """Tags mel magnitudes, so that it hears exactly the augmented input that the encoder does."""

    def __init__(self, path: Path) -> None:
        with zipfile.ZipFile(path) as archive:
            self.class_names = archive.read("yamnet_label_list.txt").decode().splitlines()
        model = tflite.ModelT.InitFromPackedBuf(path.read_bytes(), 0)
        graph = model.subgraphs[0]
        graph.operators = graph.operators[_NETWORK_OPERATORS]
        graph.inputs, graph.outputs = [_PATCH], [_LOGITS, _EMBEDDING]
        builder = flatbuffers.Builder()
        builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
        self._interpreter = Interpreter(model_content=bytes(builder.Output()), num_threads=1)
        self._interpreter.allocate_tensors()
        self._scales = {
            tensor["index"]: tensor["quantization"]
            for tensor in self._interpreter.get_input_details()
            + self._interpreter.get_output_details()
        }

    def tag(self, patches: Tensor) -> tuple[Tensor, Tensor]:
        """[patches, 96, 64] magnitudes -> class scores and embeddings."""
        scale, zero = self._scales[_PATCH]
        quantised = ((patches + _LOG_OFFSET).log() / scale + zero).round().clamp(-128, 127)
        logits, embeddings = [], []
        for patch in quantised.to(torch.int8).numpy():
            self._interpreter.set_tensor(_PATCH, patch[None, ..., None])
            self._interpreter.invoke()
            logits.append(self._interpreter.get_tensor(_LOGITS).ravel())
            embeddings.append(self._interpreter.get_tensor(_EMBEDDING).ravel())
        return self._real(logits, _LOGITS).sigmoid(), self._real(embeddings, _EMBEDDING)

    def _real(self, rows: list[np.ndarray], tensor: int) -> Tensor:
        scale, zero = self._scales[tensor]
        return (torch.from_numpy(np.stack(rows)).float() - zero) * scale
