"""Clients that the usual generators make from the live schema: they type-check, and they work."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent
GENERATORS = Path(sys.prefix) / "generators"
EXPECTED = {
    "sizes": [3, 3],
    "score": pytest.approx(0.866, abs=0.001),
    "job_sse": 0.5,
    "picture": "PNG",
    "flagged": 1,
    "revision": 2,
    "faulty_field": "k",
}


def needs(program):
    return pytest.mark.skipif(not (GENERATORS / program).exists(), reason="needs node, npm and `make generators`")


@pytest.fixture
def schema(server, tmp_path):
    (tmp_path / "openapi.json").write_bytes(document := server.client.get("/openapi.json").content)
    return json.loads(document)


@pytest.fixture
def run(tmp_path):
    def output_of(*command):
        done = subprocess.run(command, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
        assert done.returncode == 0, done.stdout
        return done.stdout

    return output_of


def test_every_media_type_has_a_schema_and_no_field_a_default(schema):
    for path, methods in schema["paths"].items():
        for route in methods.values():
            for message in (route.get("requestBody", {}), *route["responses"].values()):
                assert all(content.get("schema") for content in message.get("content", {}).values()), path
    fields = [field for record in schema["components"]["schemas"].values() for field in record["properties"].values()]
    assert not any("default" in field for field in fields)


@needs("node_modules/.bin/tsc")
@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
def test_typescript(server, schema, run, tmp_path):
    for name in ("package.json", "use_client.ts"):
        shutil.copy(HERE / name, tmp_path)
    (tmp_path / "node_modules").symlink_to(GENERATORS / "node_modules")
    # As a .ts file, tsc checks it even while it skips the libraries' declarations.
    run("node_modules/.bin/openapi-typescript", "openapi.json", "-o", "schema.ts")
    options = "--strict --skipLibCheck --target es2022 --module nodenext"
    run("node_modules/.bin/tsc", *options.split(), "use_client.ts")
    assert json.loads(run("node", "use_client.js", server.url)) == EXPECTED


@needs("bin/openapi-python-client")
def test_python(server, schema, run, tmp_path):
    python = GENERATORS / "bin" / "python"
    shutil.copy(HERE / "use_client.py", tmp_path)
    (tmp_path / "config.json").write_text('{"post_hooks": []}')  # They only format the code.
    options = "--path openapi.json --config config.json --meta none --output-path softedge_client"
    report = run(python, "-m", "openapi_python_client", "generate", *options.split())
    # The generator knows no text bodies, and sends the same upload as bytes.
    assert set(re.findall(r"^WARNING.*\s+(.*)", report, re.MULTILINE)) <= {"Unsupported content type text/csv"}, report
    made = {file.stem for file in tmp_path.glob("softedge_client/api/*/*.py")}
    assert made >= {route["operationId"] for methods in schema["paths"].values() for route in methods.values()}
    run(sys.executable, "-m", "mypy", "--python-executable", python, "softedge_client", "use_client.py")
    assert json.loads(run(python, "use_client.py", server.url)) == EXPECTED
