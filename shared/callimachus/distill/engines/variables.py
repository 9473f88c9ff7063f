"""The environment variables on which a call to an engine may depend."""

from callimachus.distill.engines import registry

_KEYCHAIN = """DBUS_SESSION_BUS_ADDRESS DISPLAY KDE_SESSION_VERSION PYTHON_KEYRING_BACKEND WAYLAND_DISPLAY
    XDG_CURRENT_DESKTOP XDG_RUNTIME_DIR"""
_NETWORK = """ALL_PROXY HTTPS_PROXY HTTP_PROXY NO_PROXY all_proxy https_proxy http_proxy no_proxy CODEX_CA_CERTIFICATE
    CURL_CA_BUNDLE NODE_EXTRA_CA_CERTS REQUESTS_CA_BUNDLE SSL_CERT_DIR SSL_CERT_FILE"""
_AGENT_LOGINS = """ANTHROPIC_AUTH_TOKEN ANTHROPIC_BASE_URL ANTHROPIC_CUSTOM_HEADERS ANTHROPIC_DEFAULT_HAIKU_MODEL
    CLAUDE_CODE_OAUTH_TOKEN AZURE_OPENAI_API_KEY CODEX_API_KEY OPENAI_BASE_URL
    CLAUDE_CODE_USE_BEDROCK AWS_PROFILE AWS_REGION
    CLAUDE_CODE_USE_VERTEX ANTHROPIC_VERTEX_PROJECT_ID CLOUD_ML_REGION GOOGLE_APPLICATION_CREDENTIALS"""
"""What tells Claude Code and Codex, as engines, which provider to call and as whom."""
_ANY_KEY = "CALLIMACHUS_ENGINE_KEY"
"""A name for `--key-variable` that needs no installer to pass it on."""


def usual() -> set[str]:
    """Those that are known ahead. The settings `engine.key_variable` and `engine.variables` name any others."""
    keys = {engine.key_variable for engine in registry.ENGINES.values() if engine.key_variable}
    return {*keys, _ANY_KEY, *_KEYCHAIN.split(), *_NETWORK.split(), *_AGENT_LOGINS.split()}
