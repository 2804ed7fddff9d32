"""Reading what a drawing shows."""

from xml.etree import ElementTree


def texts(drawing):
    """Every text in the picture, in order. The SVG has to be well formed."""
    return [node.text or "" for node in ElementTree.fromstring(drawing.svg).findall(".//{*}text")]
