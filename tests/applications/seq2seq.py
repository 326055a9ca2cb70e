"""An encoder and a decoder with attention learn to reverse sequences, and a beam search decodes."""

import numpy as np
from common import ByName, normal
from mxnet import autograd, gluon, nd
from mxnet.gluon import nn, rnn

WORDS, WIDTH, START, END = 7, 8, 0, 1


class Encoder(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.embedding = nn.Embedding(WORDS, WIDTH)
            self.recurrent = rnn.GRU(WIDTH // 2, layout="NTC", bidirectional=True, input_size=WIDTH)

    def hybrid_forward(self, F, words, lengths):
        memory = self.recurrent(self.embedding(words))
        return memory, F.SequenceLast(memory, lengths, use_sequence_length=True, axis=1)


class Decoder(gluon.HybridBlock):
    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        with self.name_scope():
            self.embedding, self.cell = nn.Embedding(WORDS, WIDTH), rnn.LSTMCell(WIDTH)
            self.query, self.key = nn.Dense(WIDTH, use_bias=False), nn.Dense(WIDTH, flatten=False)
            self.score, self.output = nn.Dense(1, flatten=False, use_bias=False), nn.Dense(WORDS)

    def hybrid_forward(self, F, word, states, memory, lengths):
        scores = self.score(F.tanh(F.broadcast_add(self.query(states[0]).expand_dims(1), self.key(memory))))
        scores = F.SequenceMask(scores, lengths, use_sequence_length=True, value=-1e9, axis=1)
        context = F.batch_dot(F.softmax(scores, axis=1), memory, transpose_a=True).squeeze(axis=1)
        output, states = self.cell(F.concat(self.embedding(word), context, dim=1), states)
        return self.output(output), states


def beam_search(encoder, decoder, words, beam=3):
    length = nd.array([len(words)])
    memory, last = encoder(nd.array([words]), length)
    states, scores, paths = [last, nd.zeros_like(last)], nd.zeros((1,)), nd.full((1, 1), START)
    for _ in words:
        alive = paths.shape[0]
        logits, states = decoder(paths[:, -1], states, memory.repeat(alive, axis=0), length.tile(reps=(alive,)))
        candidates = (logits.log_softmax() + scores.reshape((-1, 1))).reshape((-1,))
        scores, best = nd.topk(candidates, k=beam, ret_typ="both")
        parents = nd.floor(best / WORDS)
        states = [nd.take(state, parents) for state in states]
        paths = nd.concat(paths[parents], (best % WORDS).expand_dims(1), dim=1)
    return scores.asnumpy().tolist() + paths.asnumpy().ravel().tolist()


def main(hybridize):
    encoder, decoder = Encoder(prefix="encoder_"), Decoder(prefix="decoder_")
    params = encoder.collect_params()
    params.update(decoder.collect_params())
    params.initialize(ByName())
    criterion = gluon.loss.SoftmaxCrossEntropyLoss()
    for block in (encoder, decoder, criterion):
        block.hybridize(hybridize)
    trainer = gluon.Trainer(params, "sgd", {"learning_rate": 0.5, "momentum": 0.9})
    history = []
    for step in range(6):
        steps, size = 3 + step % 3, 4 + step % 2
        source = nd.array(np.abs(normal(f"source{step}", size, steps) * 100).astype(int) % (WORDS - 2) + 2)
        lengths = nd.array([steps - row % 2 for row in range(size)])
        target = nd.SequenceReverse(source.T.expand_dims(2), lengths, use_sequence_length=True).squeeze(axis=2)
        with autograd.record():
            memory, last = encoder(source, lengths)
            states = [last, decoder.cell.begin_state(batch_size=size)[1]]
            word, loss = nd.full((size,), START), 0
            for time, wanted in enumerate(target):
                logits, states = decoder(word, states, memory, lengths)
                loss = loss + criterion(logits, wanted, (lengths > time).expand_dims(1)).mean()
                word = wanted
        loss.backward()
        norm = gluon.utils.clip_global_norm([p.grad() for p in params.values()], 1.0)
        trainer.step(1)
        history += [loss.asscalar(), norm]
    return history + beam_search(encoder, decoder, [2, 5, 3, 6]) + beam_search(encoder, decoder, [4, 4])
