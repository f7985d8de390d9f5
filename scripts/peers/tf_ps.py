"""One node of a job that trains an MLP with TensorFlow's v1 parameter server. The worker's last line is JSON."""
import argparse
from itertools import pairwise

import mnist_data
import numpy as np
import tensorflow.compat.v1 as tf
import timing


def parse_args() -> argparse.Namespace:
    p = timing.parser(__doc__, "directory with the four IDX .gz files", batch=128, steps=1000, warmup=20)
    p.add_argument("--role", choices=["ps", "worker"], required=True)
    p.add_argument("--ps-host", default="127.0.0.1:22333")
    p.add_argument("--worker-host", default="127.0.0.1:22334")
    p.add_argument("--hidden", type=int, nargs="+", default=[100])
    p.add_argument("--lr", type=float, default=0.01)
    return p.parse_args()


def starting_layers(a: argparse.Namespace) -> list[tuple[tf.Tensor, tf.Tensor]]:
    if a.init:
        return [(np.ascontiguousarray(weight.T), bias) for weight, bias in mnist_data.read_layers(a.init)]
    return [(tf.truncated_normal([n, m], stddev=n**-0.5), tf.zeros([m])) for n, m in pairwise([784, *a.hidden, 10])]


def forward(layers: list[tuple[tf.Variable, tf.Variable]], x: tf.Tensor) -> tf.Tensor:
    for weight, bias in layers[:-1]:
        x = tf.nn.relu(tf.nn.bias_add(x @ weight, bias))
    weight, bias = layers[-1]
    return tf.nn.bias_add(x @ weight, bias)


def main() -> None:
    a = parse_args()
    tf.disable_v2_behavior()
    config = tf.ConfigProto(intra_op_parallelism_threads=a.threads, inter_op_parallelism_threads=a.threads)
    cluster = tf.train.ClusterSpec({"ps": [a.ps_host], "worker": [a.worker_host]})
    server = tf.train.Server(cluster, job_name=a.role, task_index=0, config=config)
    if a.role == "ps":
        server.join()  # This never returns, so whoever started the ps must end it.

    tf.set_random_seed(a.seed)
    with tf.device(tf.train.replica_device_setter(cluster=cluster, worker_device="/job:worker/task:0")):
        layers = [(tf.Variable(weight), tf.Variable(bias)) for weight, bias in starting_layers(a)]
        x = tf.placeholder(tf.float32, [None, 784])
        y = tf.placeholder(tf.int64, [None])
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=forward(layers, x)))
        train = tf.train.GradientDescentOptimizer(a.lr).minimize(loss, tf.train.get_or_create_global_step())

    batches = mnist_data.batches(mnist_data.load(a.data, "train"), a.batch, [a.seed])
    with tf.Session(server.target, config=config) as session:
        session.run(tf.global_variables_initializer())
        step = session.make_callable(train, [x, y])
        rates = timing.run(lambda _: step(*next(batches)), a.steps, a.warmup, a.batch)
        trained = [(weight.T, bias) for weight, bias in session.run(layers)]
    timing.report(rates, tf.__version__, **mnist_data.score(trained, a.data))


if __name__ == "__main__":
    main()
