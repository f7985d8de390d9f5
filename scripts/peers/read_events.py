"""Print what TensorBoard's own reader finds in a folder: each tag's steps and values, as JSON.

A histogram or an image is checked here, and its value is printed as zero.
"""
import json
import sys

from tensorboard.backend.event_processing import plugin_event_accumulator  # type: ignore[import-not-found]
from tensorboard.util.tensor_util import make_ndarray  # type: ignore[import-not-found]


def main() -> None:
    events = plugin_event_accumulator.EventAccumulator(sys.argv[1]).Reload()
    curves: dict[str, list[tuple[int, float]]] = {}
    for tag in events.Tags()["tensors"]:
        plugin = events.SummaryMetadata(tag).plugin_data.plugin_name
        for event in events.Tensors(tag):
            value = make_ndarray(event.tensor_proto)
            if plugin == "histograms":
                assert (value[:, 0] <= value[:, 1]).all() and value[:, 2].sum() > 0, tag
            elif plugin == "images":
                assert value[2].startswith(b"\x89PNG"), tag
            curves.setdefault(tag, []).append((event.step, float(value) if plugin == "scalars" else 0))
    json.dump(curves, sys.stdout)


if __name__ == "__main__":
    main()
