"""Builds the manifests, and lays out a pod's files and variables as a kubelet would."""

import os
import re

import yaml

from tests.cli.commands import COMMAND
from tests.servers.process import run_program

BASE, EXISTING, TRIAL = "k8s", "k8s/overlays/existing-kafka", "k8s/overlays/trial"
WORKERS = [f"streamgauge-{service}" for service in ("generator", "classifier", "metrics")]


def build(path):
    """The objects, by kind and name."""
    objects = yaml.safe_load_all(run_program("kustomize", "build", path))
    return {(manifest["kind"], manifest["metadata"]["name"]): manifest for manifest in objects}


def get_pod_templates(objects):
    kinds = ("StatefulSet", "Deployment")
    return {name: match["spec"]["template"] for (kind, name), match in objects.items() if kind in kinds}


class Pod:
    """`root` stands for /, and `secrets` gives each Secret's keys and values by its name."""

    def __init__(self, objects, name, root, secrets=None):
        self._objects, self._root, self._secrets = objects, root, secrets
        template = get_pod_templates(objects)[name]
        (self.container,) = template["spec"]["containers"]
        self._labels = template["metadata"]["labels"]
        self._mounts = {mount["mountPath"]: mount["name"] for mount in self.container["volumeMounts"]}
        claims = objects.get(("StatefulSet", name), {"spec": {}})["spec"].get("volumeClaimTemplates", [])
        volumes = {volume["name"]: volume for volume in template["spec"]["volumes"]}
        volumes |= {claim["metadata"]["name"]: {} for claim in claims}
        for path, volume in self._mounts.items():
            directory = root / path[1:]
            directory.mkdir(parents=True)
            for file, text in self._get_volume_files(volumes[volume]).items():
                (directory / file).write_text(self.relocate_paths(text))
        self.variables = {
            entry["name"]: self._get_variable_value(entry) for entry in self.container.get("env", [])
        }

    def relocate_paths(self, text):
        """Prefix the paths on mounted volumes with `root`. Other paths stay, and so do not exist."""
        mounts = "|".join(map(re.escape, self._mounts))
        return re.sub(rf"(?<![\w/])(?:{mounts})(?![\w-])", lambda match: f"{self._root}{match[0]}", text)

    def check(self, **variables):
        """Return the output of `streamgauge check` in this pod."""
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("STREAMGAUGE_")}
        return run_program(*COMMAND, "check", env=inherited | self.variables | variables)

    def _get_volume_files(self, volume):
        if "projected" in volume:
            return {
                k: v
                for source in volume["projected"]["sources"]
                for k, v in self._get_volume_files(source).items()
            }
        if "configMap" in volume:
            return self._objects["ConfigMap", volume["configMap"]["name"]]["data"]
        if secret := volume.get("secret"):
            return {
                item["path"]: self._secrets[secret["secretName"]][item["key"]] for item in secret["items"]
            }
        return {}

    def _get_variable_value(self, entry):
        if "value" in entry:
            return self.relocate_paths(entry["value"])
        if secret := entry["valueFrom"].get("secretKeyRef"):
            return self._secrets[secret["name"]][secret["key"]]
        return self._labels[entry["valueFrom"]["fieldRef"]["fieldPath"].split("'")[1]]
