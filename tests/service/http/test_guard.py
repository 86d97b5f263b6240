import pytest

from softedge_service.settings import Settings

FIT = {"data": [0, 1, 10, 11], "k": 2}


def test_a_key_guards_every_route_but_health_readiness_and_the_docs(make_client):
    client = make_client(api_keys="first, second")
    for path, methods in client.get("/openapi.json").json()["paths"].items():
        for method, route in methods.items():
            reply = client.request(method, path.format(name="a", id="a"))
            if path in ("/health", "/ready"):
                assert reply.status_code == 200
            else:
                assert (reply.status_code, reply.headers["WWW-Authenticate"]) == (401, "Bearer")
                assert route["security"] == [{"key": []}]
    assert client.get("/").status_code == client.get("/workbench/main.js").status_code == 200
    assert client.get("/docs/assets/swagger-ui.css").status_code == 200
    for header, status in [
        (b"Bearer first", 200),
        (b"bearer second", 200),
        (b"Bearer firs", 401),
        (b"Bearer ", 401),
        (b"Basic first", 401),
        (b"Bearer \xff", 401),
    ]:
        assert client.get("/jobs", headers={"Authorization": header, "Host": "api.example.com"}).status_code == status


def test_a_list_of_empty_keys_does_not_switch_the_keys_off(monkeypatch):
    monkeypatch.setenv("SOFTEDGE_API_KEYS", " , ")
    with pytest.raises(ValueError, match="no entries"):
        Settings()


def test_without_keys_only_local_names_and_the_services_own_pages_are_served(make_client):
    client = make_client(allowed_hosts="Clusters.example.org")
    own = ["localhost:8000", "127.0.0.1", "[::1]:8000", "softedge:8000", "softedge.data.svc", "clusters.example.org:80"]
    served = [{"Host": host} for host in own] + [
        {"Host": "localhost:8000", "Origin": "http://localhost:8000"},
        {"Host": "softedge:8000", "Origin": "https://proxy.example.org", "Sec-Fetch-Site": "same-origin"},
    ]
    refused = [
        {"Host": "rebound.example:8000"},
        {"Host": "rebound.example:8000", "Origin": "http://rebound.example:8000", "Sec-Fetch-Site": "same-origin"},
        {"Host": "localhost.rebound.example"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Host": "localhost:8000", "Origin": "https://other.example"},
        {"Host": "localhost:8000", "Origin": "http://localhost:3000"},
        {"Host": "localhost:8000", "Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    for headers in served:
        assert client.post("/cluster/kmeans", json=FIT, headers=headers).status_code == 200, headers
    for headers in refused:
        assert client.post("/cluster/kmeans", json=FIT, headers=headers).status_code == 403, headers
        assert client.get("/models", headers=headers).status_code == 403, headers
        assert client.get("/docs", headers=headers).status_code == 200, headers


@pytest.mark.parametrize("keys", [{}, {"api_keys": "key"}], ids=["no keys", "keys"])
def test_a_listed_web_page_may_call_and_reads_errors_too(make_client, keys):
    client, origin = make_client(cors_origins="https://App.example.org/", **keys), "https://app.example.org"
    page = {"Origin": origin, "Sec-Fetch-Site": "cross-site"}
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization,prefer"}
    for status, reply in [
        (200, client.options("/cluster/kmeans", headers=page | asking)),
        (200, client.post("/cluster/kmeans", json=FIT, headers=page | {"Authorization": "Bearer key"})),
        (401 if keys else 422, client.post("/cluster/kmeans", json={}, headers=page)),
    ]:
        assert (reply.status_code, reply.headers["Access-Control-Allow-Origin"]) == (status, origin)
    assert {"ETag", "Location", "Retry-After"} < set(reply.headers["Access-Control-Expose-Headers"].split(", "))
    other = page | {"Origin": "https://other.example.org"}
    for status, reply in [
        (400, client.options("/cluster/kmeans", headers=other | asking)),
        (401 if keys else 403, client.post("/cluster/kmeans", json=FIT, headers=other)),
    ]:
        assert (reply.status_code, reply.headers.get("Access-Control-Allow-Origin")) == (status, None)


@pytest.mark.parametrize("entry", ["app.example.org", "https://app.example.org/page", "https://*.example.org", "null"])
def test_what_no_browser_sends_as_its_origin_is_refused_as_a_setting(entry):
    with pytest.raises(ValueError, match="should be an origin"):
        Settings(cors_origins=entry)
