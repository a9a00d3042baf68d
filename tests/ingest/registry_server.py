"""A stand-in for the schema registry's REST interface, and confluent-kafka serializers that use it."""

import json
import uuid
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qs, unquote, urlsplit

from confluent_kafka.schema_registry import (
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
    topic_subject_name_strategy,
)
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf import descriptor_pool, text_format
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from google.protobuf.message_factory import GetMessageClass

PASSWORD = "p@ss/w0rd"


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        status, body = server.create_response(self.command, self.path, self.read_body())
        if server.failure_status or self.headers["Authorization"] != "Basic bWU6cEBzcy93MHJk":
            status, body = server.failure_status or 401, {"error_code": 0, "message": "unavailable"}
            server.failure_count += 1
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    do_POST = do_GET

    def read_body(self):
        return json.loads(self.rfile.read(int(self.headers["Content-Length"] or 0)) or "{}")

    def log_message(self, *_):
        pass


class RegistryServer(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://me:p%40ss%2Fw0rd@127.0.0.1:{self.server_port}"
        self.versions, self.failure_status, self.failure_count = [], None, 0

    def register_schema(self, subject, body):
        versions = [version for version in self.versions if version["subject"] == subject]
        for version in versions:
            if version["schema"] == body["schema"]:
                return version
        identifiers = {"id": len(self.versions) + 1, "guid": str(uuid.uuid4()), "version": len(versions) + 1}
        self.versions.append(body | identifiers | {"subject": subject})
        return self.versions[-1]

    def create_response(self, method, url, body):
        url = urlsplit(url)
        match method, [unquote(part) for part in url.path.split("/")[1:]]:
            case "POST", ["subjects", subject, *_]:
                return 200, self.register_schema(subject, body)
            case "GET", ["schemas", "ids" | "guids" as kind, value] if kind == "guids" or int(value) < 2**31:
                matches, error_code = [v for v in self.versions if str(v[kind[:-1]]) == value], 40403
            case "GET", ["subjects", subject, "versions", number]:
                versions, error_code = [v for v in self.versions if v["subject"] == subject], 40401
                matches = [v for v in versions if number in (str(v["version"]), "latest")]
            case _:
                matches, error_code = [], 404
        if not matches:
            return 404, {"error_code": error_code, "message": "not found"}
        # Only Protobuf has a serialized format, and its default format is source text.
        is_protobuf = matches[-1].get("schemaType") == "PROTOBUF"
        if parse_qs(url.query).get("format") == ["serialized"]:
            return (200, matches[-1]) if is_protobuf else (422, {"error_code": 422, "message": "bad format"})
        return 200, matches[-1] | ({"schema": 'syntax = "proto3";'} if is_protobuf else {})

    def create_serializer(self, kind, schema, topic="s", field="value", in_header=False):
        """Returns a function from a datum to its bytes and headers."""
        client = SchemaRegistryClient({"url": self.url})
        settings = {
            "subject.name.strategy": topic_subject_name_strategy,
            "schema.id.serializer": header_schema_id_serializer if in_header else prefix_schema_id_serializer,
        }
        text = json.dumps(schema) if isinstance(schema, dict | list | str) else schema
        if kind == "avro":
            serializer = AvroSerializer(client, text, conf=settings)
        elif kind == "json":
            serializer = JSONSerializer(text, client, conf=settings)
        else:
            serializer = ProtobufSerializer(schema, client, settings)

        def serialize_datum(datum):
            context = SerializationContext(topic, field, {})
            data = serializer(schema(**datum) if kind == "protobuf" else datum, context)
            return data, dict(context.headers)

        return serialize_datum


@contextmanager
def run_registry():
    with RegistryServer() as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


def create_avro_record(name, **fields):
    return {"type": "record", "name": name, "fields": [{"name": k, "type": v} for k, v in fields.items()]}


def create_message_class(name, *files):
    """`files` are file descriptors in text format, imports first."""
    pool = descriptor_pool.DescriptorPool()
    for path in ("google/protobuf/timestamp", "google/protobuf/wrappers", "confluent/type/decimal"):
        pool.AddSerializedFile(descriptor_pool.Default().FindFileByName(f"{path}.proto").serialized_pb)
    for file in files:
        pool.AddSerializedFile(
            text_format.Parse(file, FileDescriptorProto(syntax="proto3")).SerializeToString()
        )
    return GetMessageClass(pool.FindMessageTypeByName(name))
