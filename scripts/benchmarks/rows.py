"""What is compared: the jobs, and for each row of the table, the ways in which the peers can run its job."""
from dataclasses import dataclass, replace
from itertools import pairwise

# The check of the click job has a smaller table, whose starting values fit in a small file.
CLICK_CHECK_ROWS = 500_000


@dataclass(frozen=True)
class Job:
    """In flags, {data} stands for a folder of prepare.py's."""

    data: str  # The timed runs read this folder.
    check_data: str  # Every batch of this folder is the same, so the order of the examples does not matter.
    flags: str
    peer_flags: str
    start: str  # Both sides start the check from these weights.
    steps: int
    warmup: int  # These first steps are not timed. The number divides steps.
    check_steps: int
    flops: float  # A step's products take this many operations.
    program: str = "trainer"
    loss: str = "test_loss"
    timed_from_start: bool = True  # The timed runs start from those weights too.
    check_flags: str = ""  # In the check, these come after the other flags, and overrule them.
    peer_check_flags: str = ""
    check_tolerance: float = 1e-4  # In the check, the two held-out losses may differ by this share.
    loss_tolerance: float = 0.03  # The timed runs draw different batches, so their losses may differ by this share.


@dataclass(frozen=True)
class Mode:
    name: str
    python: str
    script: str
    flags: str = ""


@dataclass(frozen=True)
class Row:
    name: str
    title: str
    job: Job
    modes: list[Mode]
    cluster: bool = False
    avx2: bool = False
    bf16: bool = False


def training_flops(multiply_adds: float, in_first_layer: float = 0) -> float:
    """Each product of the forward pass has two more in the backward pass, except one whose input is the data."""
    return 2 * (3 * multiply_adds - in_first_layer)


def mlp_flops(widths: list[int], batch: int) -> float:
    layers = [batch * inputs * outputs for inputs, outputs in pairwise(widths)]
    return training_flops(sum(layers), layers[0])


def gpt_flops(batch: int = 12, context: int = 64, width: int = 128, depth: int = 4, symbols: int = 65) -> float:
    dense = 12 * width * width
    attention = 2 * context * width
    return training_flops(batch * context * (depth * (dense + attention) + width * symbols))


def resnet_flops(batch: int = 128) -> float:
    channels = [3] + [16] * 7 + [32] * 6 + [64] * 6
    pixels = {16: 32 * 32, 32: 16 * 16, 64: 8 * 8}
    layers = [batch * pixels[outputs] * 9 * inputs * outputs for inputs, outputs in pairwise(channels)]
    return training_flops(sum(layers) + batch * 64 * 10, layers[0])


REFERENCE = Job(
    "mnist", "mnist-128", "--data-dir {data}", "{data}", start="reference",
    steps=6000, warmup=500, check_steps=200, flops=mlp_flops([784, 100, 10], 128))
WIDE = Job(
    "mnist", "mnist-256", "--data-dir {data} --hidden 1024,1024 --batch-size 256",
    "{data} --hidden 1024 1024 --batch 256", start="wide",
    steps=200, warmup=20, check_steps=30, flops=mlp_flops([784, 1024, 1024, 10], 256))
GPT = Job(
    "text", "text-same", "--train {data}/text.txt", "{data}/text.txt", start="gpt",
    steps=70, warmup=10, check_steps=15, flops=gpt_flops(), program="gpt", loss="validation_loss",
    # After so few steps, the order of the batches alone moves the loss by 3%.
    loss_tolerance=0.05)
RESNET = Job(
    "cifar", "cifar-128",
    "--train {data}/cifar.npz --model resnet20 --learning-rate 0.05 --momentum 0.9 --weight-decay 0.0001 "
    "--schedule one-cycle --augment flip,shift",
    "{data}/cifar.npz --lr 0.05 --mean 0 --deviation 255 --score", start="resnet20",
    steps=16, warmup=2, check_steps=5, flops=resnet_flops(),
    check_flags="--augment=", peer_check_flags="--no-augment",
    # Its depth magnifies rounding, and after so few steps its running averages have not settled.
    check_tolerance=1e-3, loss_tolerance=0.1)
CLICKS = Job(
    "clicks", "clicks-1024",
    "--train {data}/train.csv --test {data}/test.csv --label-column click --hash-buckets 10400000 "
    "--embedding-size 16 --hidden 64 --optimizer adagrad --learning-rate 0.02 --batch-size 1024",
    "{data}/clicks.npz", start="clicks",
    steps=200, warmup=10, check_steps=10, flops=training_flops(1024 * (26 * 16 * 64 + 64 * 2)),
    timed_from_start=False, check_flags=f"--hash-buckets {CLICK_CHECK_ROWS}")

TORCH_MLP = Mode("PyTorch, eager", "torch", "torch_mlp.py")
REFERENCE_MODES = [
    Mode("JAX, scan of 100", "jax", "jax_mlp.py", "--scan 100"),
    Mode("JAX, scan of 100, one thread", "jax", "jax_mlp.py", "--scan 100 --threads 1"),
    TORCH_MLP,
]
WIDE_MODES = [Mode("JAX, scan of 10", "jax", "jax_mlp.py", "--scan 10"), TORCH_MLP]
BF16_MODES = [
    Mode("PyTorch, bf16 autocast", "torch", "torch_mlp.py", "--bf16"),
    Mode("JAX, bf16, scan of 10", "jax", "jax_mlp.py", "--bf16 --scan 10"),
]
GPT_MODES = [Mode("PyTorch, eager", "torch", "torch_gpt.py"), Mode("JAX, compiled step", "jax", "jax_gpt.py")]
RESNET_MODES = [Mode("PyTorch, channels last", "torch", "torch_resnet.py")]
TF_MODES = [
    Mode("TensorFlow", "tf", "tf_ps.py"),
    Mode("TensorFlow, one thread a node", "tf", "tf_ps.py", "--threads 1"),
]
CLICK_MODES = [Mode("PyTorch, sparse gradients, one process", "torch", "torch_clicks.py")]

ROWS = [
    Row("reference", "reference", REFERENCE, REFERENCE_MODES),
    Row("reference-dense", "reference, no zeros", replace(REFERENCE, data="dense"), REFERENCE_MODES),
    Row("reference-avx2", "reference, both held to AVX2", REFERENCE, REFERENCE_MODES, avx2=True),
    Row("wide", "wide", WIDE, WIDE_MODES),
    Row("wide-dense", "wide, no zeros", replace(WIDE, data="dense"), WIDE_MODES),
    Row("wide-avx2", "wide, both held to AVX2", WIDE, WIDE_MODES, avx2=True),
    Row("wide-bf16", "wide in bf16", replace(WIDE, steps=300), BF16_MODES, bf16=True),
    Row("gpt", "GPT", GPT, GPT_MODES),
    Row("resnet20", "ResNet-20", RESNET, RESNET_MODES),
    Row("reference-ps", "reference, 1 ps + 1 worker", replace(REFERENCE, steps=1200, warmup=200), TF_MODES,
        cluster=True),
    Row("wide-ps", "wide, 1 ps + 1 worker", replace(WIDE, steps=90, warmup=10), TF_MODES[:1], cluster=True),
    Row("clicks", "clicks", CLICKS, CLICK_MODES),
    Row("clicks-ps", "clicks, 1 ps + 1 worker", CLICKS, CLICK_MODES, cluster=True),
]
