"""Draw with onnxruntime alone, after `crdcgan export -o birds-onnx`. The pictures are `pipe(prompt, k=5, seed=0)`."""

import numpy as np
import onnxruntime
from PIL import Image
from tokenizers import Tokenizer

prompt, seed, k = "a red bird", 0, 5
session = onnxruntime.InferenceSession("birds-onnx/model.onnx")
tokenizer = Tokenizer.from_file("birds-onnx/tokenizer.json")

ids = [token for token in tokenizer.encode(prompt).ids if token != tokenizer.token_to_id("[UNK]")]
size = session.get_inputs()[1].shape[1]
random = np.stack([np.random.RandomState(np.random.PCG64([i, seed])).standard_normal(1 + size) for i in range(k)])
inputs = {
    "tokens": np.array([ids] * k),
    "noise": random[:, 1:].astype(np.float32),
    "index": np.arange(k),
    "mirror": random[:, 0] > 0,
}
(pictures,) = session.run(None, inputs)
Image.fromarray((255 * np.hstack(pictures)).round().astype(np.uint8)).save("onnx.png")
