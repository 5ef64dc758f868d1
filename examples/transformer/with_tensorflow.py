"""A transformer's forward pass in Keras, as one graph of TensorFlow's."""

import tensorflow as tf

LAYERS, TOKENS, WIDTH, HEADS, HIDDEN, WORDS = 2, 16, 64, 4, 256, 100
layers = tf.keras.layers

x = tokens = layers.Input((TOKENS, WIDTH))
for _ in range(LAYERS):
    x = x + layers.MultiHeadAttention(HEADS, WIDTH // HEADS)(x, x)
    x = x + layers.Dense(WIDTH)(layers.Dense(HIDDEN, activation="relu")(x))
model = tf.keras.Model(tokens, layers.Dense(WORDS)(x))
print(tuple(tf.function(model)(tf.random.normal((1, TOKENS, WIDTH)))[0].shape))
