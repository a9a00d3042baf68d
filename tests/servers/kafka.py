"""Real Apache Kafka, on Java 25. `python -m tests.servers.kafka [PORT]` keeps one running."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path

from tests.servers.process import (
    LOOPBACK,
    ServerUnavailableError,
    find_free_port,
    require_program,
    wait_until,
)

VERSION = "4.2.2"  # the release that compose pins; see docs/kafka.md
OLDEST_VERSION = "3.9.2"
_DIRECTORY = Path(__file__).parent
_JVM_OPTIONS = ["-Xmx768m", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-XX:-UsePerfData"]
_CLUSTER_ID = "c3RyZWFtZ2F1Z2UtdGVzdA"
_STARTED = "Kafka Server started"

# For one node, and for failovers in seconds.
SETTINGS = {
    "process.roles": "broker,controller",
    "node.id": 1,
    "controller.listener.names": "CONTROLLER",
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 2,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 2,
    "group.initial.rebalance.delay.ms": 0,
    "group.consumer.session.timeout.ms": 6000,
    "group.consumer.min.session.timeout.ms": 6000,
    "group.consumer.heartbeat.interval.ms": 500,
    "group.consumer.min.heartbeat.interval.ms": 500,
    "log.cleaner.dedupe.buffer.size": 16 << 20,
    "log.segment.delete.delay.ms": 1000,
}


def build_java_command(main_class, *arguments, version=VERSION, plugins=None):
    """The command line of one of Kafka's programs, such as `org.apache.kafka.tools.ConsoleProducer`."""
    logging = f"-Dlog4j2.configurationFile={_DIRECTORY / 'log4j2.properties'}"
    classpath = f"{_fetch_jars(version)}/*" + (f":{plugins}" if plugins else "")
    return ["java", *_JVM_OPTIONS, logging, "-cp", classpath, main_class, *map(str, arguments)]


def run_tool(name, *arguments, stdin=""):
    """Run a class of `org.apache.kafka.tools` and return what it prints."""
    return _run_command(build_java_command(f"org.apache.kafka.tools.{name}", *arguments), stdin)


def compile_plugins(directory):
    """Compile the broker plug-ins in `plugins/` to `directory`."""
    sources = (_DIRECTORY / "plugins").glob("*.java")
    classpath = f"{_fetch_jars(VERSION)}/*"
    _run_command(
        [
            require_program("javac"),
            "--release",
            "25",
            "-proc:none",
            "-cp",
            classpath,
            "-d",
            directory,
            *sources,
        ]
    )
    return directory


def create_loopback_settings(port=None):
    port, controller = port or find_free_port(), find_free_port()
    return SETTINGS | {
        "listeners": f"PLAINTEXT://{LOOPBACK}:{port},CONTROLLER://{LOOPBACK}:{controller}",
        "advertised.listeners": f"PLAINTEXT://{LOOPBACK}:{port}",
        "listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "controller.quorum.voters": f"1@{LOOPBACK}:{controller}",
    }


def create_follower_settings(first, node):
    """Return the settings of a broker that joins the cluster of the node with settings `first`."""
    listener = f"PLAINTEXT://{LOOPBACK}:{find_free_port()}"
    return first | {
        "process.roles": "broker",
        "node.id": node,
        "listeners": listener,
        "advertised.listeners": listener,
    }


class Broker:
    """Kafka from its jars, with exactly these server properties, except that its data go in `directory`."""

    def __init__(self, directory, settings=None, version=VERSION, plugins=None):
        self._build_command = partial(build_java_command, version=version, plugins=plugins)
        self.settings = (settings or create_loopback_settings()) | {"log.dirs": directory / "data"}
        self.address = self.settings["advertised.listeners"].split(",")[0].partition("://")[2]
        self._properties, self._output = directory / "server.properties", directory / "broker.log"
        self._process = None
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in self.settings.items()))
        _run_command(
            self._build_command(
                "kafka.tools.StorageTool", "format", "-t", _CLUSTER_ID, "-c", self._properties
            )
        )

    def start(self):
        with self._output.open("w") as output:
            command = self._build_command("kafka.Kafka", self._properties)
            self._process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT)
        try:
            wait_until(self._has_started, 300, "Kafka to start")
        except BaseException:
            self.stop()
            raise

    def stop(self, signal_number=signal.SIGKILL):
        self._process.send_signal(signal_number)
        self._process.wait()

    def restart_process(self, signal_number=signal.SIGKILL):
        self.stop(signal_number)
        self.start()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def _has_started(self):
        output = self._output.read_text()
        if self._process.poll() is not None:
            raise RuntimeError(f"Kafka did not start:\n{output[-3000:]}")
        return _STARTED in output


@contextmanager
def start_cluster(directory, nodes):
    """Running brokers. Several get a controller of their own, so that any of them can be killed."""
    first, replicas = create_loopback_settings(), min(nodes, 3)
    for key in ("offsets.topic.replication.factor", "transaction.state.log.replication.factor"):
        first[key] = replicas
    first["min.insync.replicas"] = first["transaction.state.log.min.isr"] = max(1, replicas - 1)
    settings = [first]
    if nodes > 1:
        listener = first["listeners"].split(",")[1]
        settings = [
            first | {"process.roles": "controller", "listeners": listener, "advertised.listeners": listener}
        ]
        settings += [create_follower_settings(first, node) for node in range(2, 2 + nodes)]
    with ExitStack() as stack:
        running = []
        for node_settings in settings:
            (node_directory := directory / f"node-{node_settings['node.id']}").mkdir()
            running.append(stack.enter_context(Broker(node_directory, node_settings)))
        yield running[-nodes:]


@contextmanager
def any_broker():
    """The address of `KAFKA_BOOTSTRAP`, else of a container, else of a broker from the jars."""
    if address := os.environ.get("KAFKA_BOOTSTRAP"):
        yield address
    elif _is_docker_available():
        with _run_container() as address:
            yield address
    else:
        with tempfile.TemporaryDirectory(prefix="kafka-") as directory, Broker(Path(directory)) as broker:
            yield broker.address


def _is_docker_available():
    if not shutil.which("docker"):
        return False
    response = subprocess.run(["docker", "version", "--format", "{{.Server.Version}}"], capture_output=True)
    return response.returncode == 0 and response.stdout[:1].isdigit()


@contextmanager
def _run_container():
    from testcontainers.core.container import DockerContainer

    port = find_free_port()
    settings = SETTINGS | {
        "listeners": "HOST://:9092,INTERNAL://:19092,CONTROLLER://:9093",
        "advertised.listeners": f"HOST://{LOOPBACK}:{port},INTERNAL://localhost:19092",
        "listener.security.protocol.map": "HOST:PLAINTEXT,INTERNAL:PLAINTEXT,CONTROLLER:PLAINTEXT",
        "inter.broker.listener.name": "INTERNAL",
        "controller.quorum.voters": "1@localhost:9093",
    }
    container = DockerContainer(f"apache/kafka:{VERSION}").with_bind_ports(9092, (LOOPBACK, port))
    for key, value in settings.items():
        container.with_env("KAFKA_" + key.upper().replace(".", "_"), str(value))
    with container:
        wait_until(lambda: _STARTED.encode() in container.get_logs()[0], 300, "Kafka to start")
        yield f"{LOOPBACK}:{port}"


def _fetch_jars(version):
    require_program("java")
    jar_directory = _DIRECTORY.parents[1] / ".cache" / f"kafka-{version}"
    if not jar_directory.exists():
        require_program("mvn")
        jar_directory.parent.mkdir(exist_ok=True)
        with tempfile.TemporaryDirectory(dir=jar_directory.parent) as directory:
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies"
            options = [
                f"-Dkafka.version={version}",
                "-DincludeScope=runtime",
                f"-DoutputDirectory={directory}/jars",
            ]
            try:
                _run_command(["mvn", "-q", "-B", "-f", _DIRECTORY / "pom.xml", goal, *options])
            except RuntimeError as error:
                raise ServerUnavailableError(f"Maven could not fetch Kafka: {error}") from error
            with suppress(OSError):  # another test process was first
                Path(directory, "jars").rename(jar_directory)
    return jar_directory


def _run_command(command, stdin=""):
    completed = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
    if completed.returncode:
        raise RuntimeError(f"{command[0]} failed:\n{(completed.stdout + completed.stderr)[-3000:]}")
    return completed.stdout


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    settings = create_loopback_settings(int(sys.argv[1]) if sys.argv[1:] else None)
    with tempfile.TemporaryDirectory(prefix="kafka-") as data, Broker(Path(data), settings) as running:
        print(f"KAFKA_BOOTSTRAP={running.address}", flush=True)
        with suppress(KeyboardInterrupt):
            signal.pause()
