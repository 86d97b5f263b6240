"""The requests and replies of the HTTP contract. An attribute's docstring is its description in OpenAPI."""
