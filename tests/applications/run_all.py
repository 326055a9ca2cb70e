"""Prints the programs' results as JSON. On MXNet, that is `golden.json`."""

import json

import finetune
import gan
import mxnet as mx
import seq2seq
import service
import vae

results = {}
for program in (gan, vae, seq2seq, finetune, service):
    results[program.__name__] = program.main(False)
    if mx.__name__ == "regluon":
        results[program.__name__ + " hybridized"] = program.main(True)
if mx.__name__ == "regluon":  # MXNet had no second derivative of a convolution
    results["convolutional gan"] = gan.main(False, gan.convolutional_critic)
    results["convolutional gan hybridized"] = gan.main(True, gan.convolutional_critic)
print(json.dumps({name: [float(f"{value:.7g}") for value in values] for name, values in results.items()}))
