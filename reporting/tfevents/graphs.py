"""A model's graph as TensorBoard's events."""

import os
from typing import Any

from tensorboard.compat.proto.event_pb2 import Event
from tensorboard.compat.proto.graph_pb2 import GraphDef

_VERSIONS = {"producer": 22}  # the viewer draws no graph of an earlier TensorFlow


def torch_graph(model: Any, inputs: Any, verbose: bool, strict: bool) -> list[Any]:
    """The events for the graph that torch traces from `model`."""
    from torch.utils.tensorboard._pytorch_graph import graph

    nodes, devices = graph(model, inputs, verbose, strict)
    about = {"tag": "step1", "run_metadata": devices.SerializeToString()}
    return [Event(graph_def=nodes.SerializeToString()), Event(tagged_run_metadata=about)]


def onnx_graph(path: str | os.PathLike[str]) -> list[Any]:
    import onnx

    model, graph = onnx.load(path, load_external_data=False).graph, GraphDef(versions=_VERSIONS)
    for end in (*model.input, *model.output):
        tensor, node = end.type.tensor_type, graph.node.add(name=end.name, op="Variable")
        node.attr["dtype"].type = tensor.elem_type
        node.attr["shape"].shape.SetInParent()
        for axis in tensor.shape.dim:
            node.attr["shape"].shape.dim.add(size=axis.dim_value)
    for operation in model.node:
        settings = (" = ".join(str(value) for _, value in setting.ListFields()) for setting in operation.attribute)
        node = graph.node.add(name=operation.output[0], op=operation.op_type, input=operation.input)
        node.attr["parameters"].s = ", ".join(settings).encode()
    return [Event(graph_def=graph.SerializeToString())]


def openvino_graph(path: str | os.PathLike[str]) -> list[Any]:
    from xml.etree import ElementTree

    model, graph = ElementTree.parse(path), GraphDef(versions=_VERSIONS)
    nodes = {
        layer.get("id"): graph.node.add(name=layer.get("name"), op=layer.get("type"))
        for layer in model.iterfind("layers/layer")
    }
    for edge in model.iterfind("edges/edge"):
        nodes[edge.get("to-layer")].input.append(nodes[edge.get("from-layer")].name)
    return [Event(graph_def=graph.SerializeToString())]
