"""Reading a saved page's data without a browser."""

import base64
import json
import re

import numpy as np


class Saved:
    def __init__(self, path):
        self.html = path.read_text("utf-8")
        (data,) = re.findall(r'type="application/json">(.*?)</script>', self.html, re.S)
        self.data = json.loads(data)
        self.steps, self.notes = self.data["steps"], self.data["notes"]
        for axis in (made[side] for made in self.maps() for side in ("rows", "columns")):
            axis["labels"] = None if axis["labels"] is None else self.data["labels"][axis["labels"]]

    def step(self, title, phase="forward", layer=None):
        """The first step that fits."""
        return next(
            step
            for step in self.steps
            if title in step["title"] and step["phase"] == phase and layer in (None, step["layer"])
        )

    def maps(self):
        return [made for step in self.steps for part in step["parts"] for made in part["maps"]]

    def array(self, number):
        stored = self.data["arrays"][number]
        return np.frombuffer(base64.b64decode(stored["base64"]), stored["type"])

    def values(self, made):
        return self.array(made["values"]).reshape(made["rows"]["count"], made["columns"]["count"])


def map_of(step, name, part=0):
    return next(made for made in step["parts"][part]["maps"] if made["name"].split()[0] == name)


def labels_of(made):
    return made["rows"]["labels"], made["columns"]["labels"]
