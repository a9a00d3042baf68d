"""Runs docker-compose.yml with no Docker engine.

Each container becomes a process with a loopback address of its own, so only host names and paths change.
"""

import os
import random
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import yaml

from tests.servers.kafka import Broker
from tests.servers.process import require_program, wait_until

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
PROGRAMS = {"prometheus": "prometheus", "alertmanager": "prometheus-alertmanager"}


def get_aliases(name):
    networks = SERVICES[name].get("networks")
    return networks["default"]["aliases"] if isinstance(networks, dict) else []


class Image:
    """The Dockerfile's steps, in a new virtual environment and with `root` in place of /."""

    def __init__(self, root):
        self.root, self.directory, self.entrypoint = root, root, []
        subprocess.run([sys.executable, "-m", "venv", root / "venv"], check=True)
        inherited = {key: value for key, value in os.environ.items() if not key.startswith("STREAMGAUGE_")}
        self.environment = inherited | {"PATH": f"{root}/venv/bin:{os.environ['PATH']}", "PYTHONPATH": ""}
        for instruction, rest in re.findall(
            r"^([A-Z]+) (.*)", (ROOT / "Dockerfile").read_text(), re.MULTILINE
        ):
            self._run_instruction(instruction, rest)

    def _run_instruction(self, instruction, rest):
        rest = re.sub(r"(?<=[ =])/|^/", f"{self.root}/", rest)
        if instruction == "WORKDIR":
            self.directory = Path(rest)
            self.directory.mkdir(parents=True)
        elif instruction == "ENV":
            self.environment |= dict(pair.split("=") for pair in rest.split())
        elif instruction == "COPY":
            *sources, target = rest.split()
            for source in sources:
                destination = self.directory / target / (source if target.endswith("/") else "")
                destination.parent.mkdir(parents=True, exist_ok=True)
                (shutil.copytree if (ROOT / source).is_dir() else shutil.copy)(ROOT / source, destination)
        elif instruction == "RUN":
            command = rest.replace("-o 10001 -g 10001", f"-o {os.getuid()} -g {os.getgid()}")
            subprocess.run(shlex.split(command), cwd=self.directory, env=self.environment, check=True)
        elif instruction == "ENTRYPOINT":
            self.entrypoint = yaml.safe_load(rest)
        else:
            assert instruction in ("FROM", "USER", "CMD")


class ComposeStack(ExitStack):
    def __init__(self, image, directory, replicas):
        super().__init__()
        self.image, self.directory, self.processes = image, directory, {}
        network = f"127.{random.SystemRandom().randrange(1, 255)}.{os.getpid() % 255}"
        hosts = (f"{network}.{number}" for number in range(2, 255))
        self.addresses = {name: [next(hosts) for _ in range(replicas.get(name, 1))] for name in SERVICES}

    def start_service(self, name):
        for address in self.addresses[name]:
            if name == "kafka":
                self._start_kafka(address)
            else:
                self.processes[name, address] = process = self.run(name, address)
                self.callback(process.wait)
                self.callback(process.kill)

    def run(self, name, address, *arguments):
        service = SERVICES[name]
        program = [require_program(PROGRAMS[name])] if name in PROGRAMS else self.image.entrypoint
        words = [self._localize_text(word, name, address) for word in service.get("command", [])]
        command = [*service.get("entrypoint", program), *words, *arguments]
        own = {
            key: self._localize_text(value, name, address)
            for key, value in service.get("environment", {}).items()
        }
        with (self.directory / f"{name}-{address}.log").open("a") as log:
            return subprocess.Popen(
                command, env=self.image.environment | own, stdout=log, stderr=log, cwd=self.directory
            )

    def wait_until_healthy(self, name):
        for address in self.addresses[name]:
            check = [word.replace("127.0.0.1", address) for word in SERVICES[name]["healthcheck"]["test"][1:]]
            wait_until(lambda check=check: self._run_healthcheck(check), 600, f"{name} to be healthy")

    def assert_running(self):
        for (name, address), process in self.processes.items():
            assert process.poll() is None, (self.directory / f"{name}-{address}.log").read_text()[-3000:]

    def _run_healthcheck(self, check):
        self.assert_running()
        environment = self.image.environment | {"no_proxy": "*"}
        return subprocess.run(check, env=environment, capture_output=True).returncode == 0

    def _start_kafka(self, address):
        settings = {
            key.removeprefix("KAFKA_").lower().replace("_", "."): self._localize_text(value, "kafka", address)
            for key, value in SERVICES["kafka"]["environment"].items()
            if not key.endswith("_OPTS")
        }
        self.broker = self.enter_context(Broker(self.directory, settings))

    def _localize_text(self, text, name, address):
        for volume in SERVICES[name].get("volumes", []):
            source, target = volume.split(":")[:2]
            if source.startswith("./") and target in text:
                text = text.replace(target, str(self._copy_mount(source)))
            elif text.endswith(target):
                text = text.removesuffix(target) + str(self.directory / "volumes" / source)
        text = re.sub(r"0\.0\.0\.0|127\.0\.0\.1|(?<=://)(?=:)", address, text)
        return self._replace_host_names(text)

    def _replace_host_names(self, text):
        return re.sub(rf"\b({'|'.join(SERVICES)})(?=:\d)", lambda match: self.addresses[match[1]][0], text)

    def _copy_mount(self, source):
        copy = self.directory / source
        if not copy.exists():
            shutil.copytree(ROOT / source, copy)
            if (path := copy / "prometheus.yml").exists():
                config = yaml.safe_load(self._replace_host_names(path.read_text()))
                for job in config["scrape_configs"]:
                    # The addresses that compose's DNS would return for the running services.
                    (lookup,) = job.pop("dns_sd_configs")
                    (alias,) = lookup["names"]
                    names = [name for name in SERVICES if alias in get_aliases(name)]
                    names = [name for name in names if "profiles" not in SERVICES[name]]
                    targets = [f"{host}:{lookup['port']}" for name in names for host in self.addresses[name]]
                    job["static_configs"] = [{"targets": targets}]
                path.write_text(yaml.safe_dump(config))
        return copy
