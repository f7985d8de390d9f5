"""Train an MLP with TensorFlow's v1 parameter server, or locally. The last line is JSON."""
import time

STARTED = time.perf_counter()  # before the imports, so that wall_s includes them

import argparse
import json
from itertools import pairwise

import mnist_data
import tensorflow.compat.v1 as tf


def parse_args() -> argparse.Namespace:
    p = mnist_data.training_parser(__doc__)
    p.add_argument("--role", choices=["ps", "worker", "local"], default="local")
    p.add_argument("--task", type=int, default=0, help="index in the role; worker 0 is chief")
    p.add_argument("--num-ps", type=int, default=1)
    p.add_argument("--num-workers", type=int, default=1)
    p.add_argument("--port", type=int, default=22333, help="first of consecutive ports, ps first")
    p.add_argument("--loss", choices=["ce", "clipped"], default="ce",
                   help="mean cross-entropy, or the reference script's clipped mean over batch*10 elements")
    p.add_argument("--sync", action="store_true", help="use SyncReplicasOptimizer")
    p.add_argument("--sync-tokens", type=int, default=0, help="0 is lockstep; -1 is TF's default")
    p.add_argument("--quick-join", action="store_true",
                   help="non-chiefs poll for the chief instead of TF's 30 s sleep")
    p.add_argument("--jit", action="store_true", help="compile the step with XLA (local only)")
    p.add_argument("--threads", type=int, default=0, help="size of both op pools; 0 is TF's choice")
    p.add_argument("--checkpoint-dir")
    p.add_argument("--checkpoint-secs", type=int, default=600)
    p.add_argument("--log-every", type=int, default=0, help="print every Nth local step")
    p.add_argument("--pause", type=float, default=0, help="seconds to sleep after each step")
    return p.parse_args()


def make_layers(widths: list[int]) -> list[tuple[tf.Variable, tf.Variable]]:
    return [(tf.Variable(tf.truncated_normal([n, m], stddev=n**-0.5), name=f"w{i}"),
             tf.Variable(tf.zeros([m]), name=f"b{i}"))
            for i, (n, m) in enumerate(pairwise(widths))]


def forward(layers: list[tuple[tf.Variable, tf.Variable]], x: tf.Tensor) -> tf.Tensor:
    for w, b in layers[:-1]:
        x = tf.nn.relu(tf.nn.bias_add(x @ w, b))
    w, b = layers[-1]
    return tf.nn.bias_add(x @ w, b)


def loss_of(kind: str, logits: tf.Tensor, y: tf.Tensor) -> tf.Tensor:
    if kind == "ce":
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
    log_p = tf.log(tf.clip_by_value(tf.nn.softmax(logits), 1e-4, 1.0))
    return -tf.reduce_mean(tf.one_hot(y, 10) * log_p)


def main() -> None:
    a = parse_args()
    tf.logging.set_verbosity(tf.logging.INFO)
    tf.disable_v2_behavior()
    if a.jit:
        tf.enable_resource_variables()  # XLA cannot update v1 reference variables
    config = tf.ConfigProto(intra_op_parallelism_threads=a.threads,
                            inter_op_parallelism_threads=a.threads)
    target, placement = "", None
    if a.role != "local":
        hosts = [f"127.0.0.1:{a.port + i}" for i in range(a.num_ps + a.num_workers)]
        cluster = tf.train.ClusterSpec({"ps": hosts[:a.num_ps], "worker": hosts[a.num_ps:]})
        server = tf.train.Server(cluster, job_name=a.role, task_index=a.task, config=config)
        if a.role == "ps":
            server.join()
        target = server.target
        placement = tf.train.replica_device_setter(
            cluster=cluster, worker_device=f"/job:worker/task:{a.task}")

    train = mnist_data.load(a.data_dir, "train", a.holdout)
    test_x, test_y = mnist_data.load(a.data_dir, "t10k")
    hooks = [tf.train.StopAtStepHook(last_step=a.steps)]
    tf.set_random_seed(a.seed)
    with tf.device(placement):
        counter = tf.train.get_or_create_global_step()
        layers = make_layers([784, *a.hidden, 10])
        x, y = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int64, [None])
        make = {"sgd": tf.train.GradientDescentOptimizer, "adam": tf.train.AdamOptimizer}
        optimizer = make[a.optimizer](a.lr)
        if a.sync:
            optimizer = tf.train.SyncReplicasOptimizer(optimizer, a.num_workers, a.num_workers)
            hooks.append(optimizer.make_session_run_hook(a.task == 0, a.sync_tokens))

        def step(x: tf.Tensor, y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            loss = loss_of(a.loss, forward(layers, x), y)
            variables = [v for layer in layers for v in layer]
            with tf.control_dependencies([optimizer.minimize(loss, counter, variables)]):
                return tf.identity(loss), counter.read_value()

        fetches = (tf.function(step, jit_compile=True) if a.jit else step)(x, y)
        predicted = tf.argmax(forward(layers, x), axis=1)
    final = tf.train.FinalOpsHook([predicted, counter], {x: test_x})
    if a.quick_join and a.task:
        missing = tf.report_uninitialized_variables(tf.global_variables())
        with tf.Session(target, config=config) as probe:
            while probe.run(missing).size:
                time.sleep(0.05)

    trace: list[tuple[float, int, float]] = []  # time, global step, loss
    feed = mnist_data.batches(train, a.batch, [a.seed, a.task])
    with tf.train.MonitoredTrainingSession(
            target, is_chief=a.task == 0, hooks=[*hooks, final], config=config,
            checkpoint_dir=a.checkpoint_dir, save_checkpoint_secs=a.checkpoint_secs) as session:
        while not session.should_stop():
            loss, now = session.run(fetches, dict(zip((x, y), next(feed))))
            trace.append((time.perf_counter(), int(now), float(loss)))
            if a.log_every and (len(trace) - 1) % a.log_every == 0:
                print(f"local={len(trace)} global={now} loss={loss:.6f}", flush=True)
            if a.pause:
                time.sleep(a.pause)

    steady = trace[a.warmup:]  # the rate is of the global step, so of the whole cluster
    rate = (steady[-1][1] - steady[0][1]) / (steady[-1][0] - steady[0][0]) if steady[1:] else 0
    guesses, global_step = final.final_ops_values
    print(json.dumps({
        "steps_per_s": rate, "examples_per_s": rate * a.batch * (a.num_workers if a.sync else 1),
        "test_accuracy": float((guesses == test_y).mean()), "wall_s": time.perf_counter() - STARTED,
        "first_loss": trace[0][2], "last_loss": trace[-1][2],
        "local_steps": len(trace), "global_step": int(global_step)}))


if __name__ == "__main__":
    main()
