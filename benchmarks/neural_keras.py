"""The peer of `cnn` and `dual-cnn-gru` in Keras, for neural.py: words on standard input, rows per second out."""

import json
import sys
import time

import keras
import numpy as np
from keras import layers


def numbered(fields):
    """Each field padded to its longest row, as is usual, and the size of the fields' common vocabulary."""
    numbers = {}
    lines = [[[numbers.setdefault(word, len(numbers) + 1) for word in row] for row in each["rows"]] for each in fields]
    return [keras.utils.pad_sequences(rows, padding="post") for rows in lines], len(numbers) + 1


def build(job, dual):
    texts, words = numbered([field for field in job["fields"] if not field["is_names"]])
    embedding, arrays, inputs, branches = layers.Embedding(words, 100), list(texts), [], []
    for ids in texts:
        inputs.append(keras.Input(ids.shape[1:], dtype="int32"))
        vectors = embedding(inputs[-1])
        branches.append(layers.GlobalMaxPooling1D()(layers.Conv1D(128, 3, padding="same", activation="relu")(vectors)))
        if dual:
            units = 64 if np.count_nonzero(ids) / len(ids) > 20 else 32
            states = layers.Bidirectional(layers.GRU(units, return_sequences=True))(vectors)
            branches.append(layers.GlobalMaxPooling1D()(states))
    for field in job["fields"]:
        if field["is_names"]:
            (ids,), words = numbered([field])
            arrays.append(ids)
            inputs.append(keras.Input(ids.shape[1:], dtype="int32"))
            branches.append(keras.ops.relu(keras.ops.sum(layers.Embedding(words, 64)(inputs[-1]), axis=1)))
    hidden = layers.Dropout(0.5)(layers.Dense(128, activation="relu")(layers.Concatenate()(branches)))
    model = keras.Model(inputs, layers.Dense(max(job["targets"]) + 1, activation="softmax")(hidden))
    model.compile("adam", "sparse_categorical_crossentropy")
    return model, arrays


def rows_per_second(job, dual):
    """Of the second epoch: the first one compiles."""
    (model, arrays), ends = build(job, dual), []
    clock = keras.callbacks.LambdaCallback(on_epoch_end=lambda *_: ends.append(time.perf_counter()))
    model.fit(arrays, np.array(job["targets"]), batch_size=32, epochs=2, verbose=0, callbacks=[clock])
    return len(job["targets"]) / (ends[1] - ends[0])


if __name__ == "__main__":
    job = json.load(sys.stdin)
    print(json.dumps({"cnn": rows_per_second(job, dual=False), "dual-cnn-gru": rows_per_second(job, dual=True)}))
