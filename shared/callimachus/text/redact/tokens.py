"""Keys and tokens that their provider gives a known shape."""

from functools import cache, lru_cache
from typing import NamedTuple

from callimachus.core import compiled
from callimachus.text.redact.found import Secret


class Shape(NamedTuple):
    kind: str
    prefixes: str
    """Those that it can have, with spaces between them."""
    rest: str = r"[A-Za-z0-9]{24,}"
    """A pattern for what follows the prefix."""
    head: str = ""
    """A pattern for what comes before it, if the prefix is really in the middle."""
    shortest: int = 0
    """Its least length, where the prefix alone begins too many ordinary words."""


_DASHED = r"(?=[\w-]{0,40}[A-Z0-9])[\w-]{20,}"
_DOTTED = r"(?=[\w.-]{0,40}\d)[\w=-]{20,}(?:\.[\w=-]{6,})*"
_BASE64 = r"[\w+/-]{32,}={0,3}"
_HEX = r"[a-f0-9]{32,}(?:-[A-Za-z0-9]+)?"
_UNBROKEN = r"(?=[\w-]{0,60}[A-Za-z0-9]{16})(?=[\w-]{0,60}\d)[\w-]{20,}"

SHAPES = (
    Shape("Anthropic key", "sk-ant-", r"(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}"),
    Shape("OpenAI key", "sk-proj- sk-svcacct- sk-admin-", r"(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}"),
    Shape("OpenRouter key", "sk-or-", r"(?=[\w-]{0,40}[A-Z0-9])[\w-]{16,}"),
    Shape("Stripe key", "sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", r"[A-Za-z0-9]{12,}"),
    Shape("API key", "sk-", r"(?<!/sk-)(?=[\w-]{0,60}[A-Za-z0-9]{16})[\w-]+"),
    Shape("API key", "sk_ csk- rk- key-", r"(?:[a-z]{2,8}_)?(?=[A-Za-z]{0,30}\d)[A-Za-z0-9]{32,}"),
    Shape("webhook secret", "whsec_", r"[A-Za-z0-9+/=]{24,}"),
    Shape("GitHub token", "ghp_ gho_ ghs_ ghu_ ghr_", r"[A-Za-z0-9]{20,}"),
    Shape("GitHub token", "github_pat_", r"\w{20,}"),
    Shape("GitLab token", "glpat-", r"[\w-]{16,}(?:\.[a-z0-9]{2,9})*"),
    Shape("GitLab token", "gldt- glrt- glptt- glcbt- glft- glffct- glimt- glagent- gloas- glsoat- GR1348941", _DASHED),
    Shape("Slack token", "xoxa- xoxb- xoxc- xoxd- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-", r"[A-Za-z0-9%-]{14,}"),
    Shape("AWS key", "AKIA ASIA ABIA ACCA", r"[A-Z0-9]{16}\b"),
    Shape("AWS Bedrock key", "ABSK bedrock-api-key-", _BASE64),
    Shape("Google key", "AIza", r"[\w-]{30,}"),
    Shape("Google token", "ya29. GOCSPX- AQ.Ab", r"[\w.-]{20,}"),
    Shape("Azure secret", "Q~", r"[\w~.-]{31,}", head=r"[\w~.]{3}\d"),
    Shape("JWT", "eyJ", r"[\w-]{8,2000}+\.[\w-]{8,}+\.[\w.-]*(?<!\.)"),
    Shape("JWT", "ZXlKaGJHY2lP", _BASE64),
    Shape("Hugging Face token", "hf_ api_org_"),
    Shape("Groq key", "gsk_"),
    Shape("xAI key", "xai-"),
    Shape("Perplexity key", "pplx-"),
    Shape("Replicate token", "r8_"),
    Shape("Fireworks key", "fw_", r"(?=[A-Za-z]{0,20}\d)[A-Za-z0-9]{22,}"),
    Shape("NVIDIA key", "nvapi-", _DASHED),
    Shape("Together key", "tgp_v1_", _DASHED),
    Shape("Pinecone key", "pcsk_", _DASHED),
    Shape("LangSmith key", "lsv2_pt_ lsv2_sk_", _DASHED),
    Shape("Weights & Biases key", "wandb_v1_", _DASHED),
    Shape("Tavily key", "tvly-", _DASHED),
    Shape("Firecrawl key", "fc-", r"[a-f0-9]{32}\b"),
    Shape("Jina key", "jina_", _UNBROKEN),
    Shape("E2B key", "e2b_", _HEX),
    Shape("npm token", "npm_"),
    Shape("PyPI token", "pypi-Ag", r"[\w-]{30,}"),
    Shape("RubyGems key", "rubygems_", _HEX),
    Shape("NuGet key", "oy2", r"[a-z0-9]{43}\b"),
    Shape("Clojars token", "CLOJARS_", _UNBROKEN),
    Shape("Docker token", "dckr_pat_ dckr_oat_", _DASHED),
    Shape("Artifactory token", "AKCp cmVmdGtu", r"[A-Za-z0-9]{50,}"),
    Shape("SendGrid key", "SG.", r"[\w-]{16,64}\.[\w-]{16,}"),
    Shape("Brevo key", "xkeysib- xsmtpsib-", _HEX),
    Shape("Resend key", "re_", r"[A-Za-z0-9]{8}_(?=[a-z]{0,20}[A-Z0-9])[A-Za-z0-9]{24}\b"),
    Shape("age key", "AGE-SECRET-KEY-1", r"[A-Z0-9]{30,}"),
    Shape("1Password token", "ops_eyJ", _BASE64),
    Shape("1Password key", "A3-", r"[A-Z0-9]{6}(?:-[A-Z0-9]{5,11}){4,5}"),
    Shape("Vault token", "hvs. hvb. hvr.", _DASHED),
    Shape("Terraform token", "atlasv1.", _DASHED, head=r"[A-Za-z0-9]{14}\."),
    Shape("Doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", r"(?:[\w-]{1,40}\.)?[A-Za-z0-9]{40,}"),
    Shape("Pulumi token", "pul-", _HEX),
    Shape("DigitalOcean token", "dop_v1_ doo_v1_ dor_v1_"),
    Shape("Cloudflare token", "cfk_ cfut_ cfat_"),
    Shape("Cloudflare key", "v1.0-", r"[a-f0-9]{24}-[a-f0-9]{100,}"),
    Shape("Alibaba key", "LTAI", r"[A-Za-z0-9]{16,}"),
    Shape("Fly.io token", "fo1_ fm1a_ fm1r_ fm2_", _BASE64),
    Shape("Heroku key", "HRKU-", _DASHED),
    Shape("Netlify token", "nfp_ nfc_ nfo_"),
    Shape("Vercel token", "vcp_ vck_ vci_ vca_ vcr_ vercel_blob_rw_", _UNBROKEN),
    Shape("Render key", "rnd_", _UNBROKEN),
    Shape("Scalingo token", "tk-us-", _DASHED),
    Shape("OpenShift token", "sha256~", _DASHED),
    Shape("Tailscale key", "tskey-", _DASHED),
    Shape("Supabase key", "sbp_"),
    Shape("Supabase key", "sb_secret_", _DASHED),
    Shape("Neon key", "napi_", r"(?=[a-z]{0,30}\d)[a-z0-9]{48,}"),
    Shape("Neon password", "npg_", r"[A-Za-z0-9]{12,}"),
    Shape("PlanetScale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", _DOTTED),
    Shape("Databricks token", "dapi", _HEX),
    Shape("Grafana token", "glc_ glsa_ eyJrIjoi", _BASE64),
    Shape("Sentry token", "sntrys_ sntryu_", r"[\w+/=]{32,}"),
    Shape("New Relic key", "NRAK- NRII- NRJS-", r"[\w-]{19,}"),
    Shape("Dynatrace token", "dt0c01. dt0s01.", _DOTTED),
    Shape("PostHog key", "phx_ phs_"),
    Shape("Sonar token", "squ_ sqp_ sqa_", _HEX),
    Shape("Sourcegraph token", "sgp_", _UNBROKEN),
    Shape("CircleCI token", "CCIPAT_ CCIPRJ_", _DASHED),
    Shape("Buildkite token", "bkua_ bkct_"),
    Shape("Harness token", "pat. sat.", r"[\w-]{22}\.[A-Za-z0-9]{24}\.[A-Za-z0-9]{20}"),
    Shape("Octopus key", "API-", r"(?=[A-Z]{0,25}\d)[A-Z0-9]{26,}"),
    Shape("Infracost key", "ico-", r"[A-Za-z0-9]{32}\b"),
    Shape("Prefect key", "pnu_ pnb_"),
    Shape("Postman key", "PMAK-", _DASHED),
    Shape("Atlassian token", "ATATT3 ATCTT3 ATBB", r"[\w=-]{28,}"),
    Shape("Linear key", "lin_api_ lin_oauth_"),
    Shape("Notion token", "ntn_"),
    Shape("Notion token", "secret_", r"(?=[A-Za-z]{0,40}\d)[A-Za-z0-9]{43}\b"),
    Shape("Airtable token", "pat", r"[A-Za-z0-9]{14}\.[a-f0-9]{64}", shortest=82),
    Shape("HubSpot token", "pat-na1- pat-eu1-", _DASHED),
    Shape("Figma token", "figd_", _DASHED),
    Shape("Frame.io token", "fio-u-", _DASHED),
    Shape("Adobe secret", "p8e-", _DASHED),
    Shape("ReadMe key", "rdme_"),
    Shape("Mapbox token", "sk.eyJ", _DOTTED),
    Shape("MaxMind key", "mmk", r"\b", head=r"[A-Za-z0-9]{6}_[A-Za-z0-9]{29}_"),
    Shape("Shopify token", "shpat_ shpca_ shppa_ shpss_"),
    Shape("Square token", "sq0atp- sq0csp-", _DASHED),
    Shape("Meta or Square token", "EAA", r"(?![A-Za-z0-9]{0,60}AAAA)(?=[A-Z]{0,20}[a-z])[\w-]{60,}+(?![+/=])"),
    Shape("Flutterwave key", "FLWSECK- FLWSECK_TEST-", r"[\w-]{12,}"),
    Shape("Duffel token", "duffel_live_ duffel_test_", _DASHED),
    Shape("Shippo token", "shippo_live_ shippo_test_"),
    Shape("EasyPost key", "EZAK EZTK"),
    Shape("SettleMint token", "sm_aat_ sm_pat_ sm_sat_", r"[A-Za-z0-9]{16,}"),
    Shape("42 secret", "s-s4t2ud- s-s4t2af-", _HEX),
    Shape("Telegram token", "AA", r"[\w-]{32,34}(?![\w-])", head=r"(?:bot)?\d{8,10}:"),
)

_WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=[\[\d]m)|(?<=%[23][0-9A-F]))"
"""A word also starts after an escape, a colour code or a percent-encoded sign."""
_UNMISTAKABLE = rb"sk-ant-|sk-proj-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox|AKIA|AIza"
"""These count in the middle of a word too."""
_RUN_LETTERS = bytes(ord("x") if chr(byte).isalnum() or chr(byte) in "_.-~+" else ord(" ") for byte in range(256))
_SHORTEST_RUN = b"x" * 19
_LONGEST_RUN = 200
"""A longer one is looked at in pieces."""
_PLAIN_NAME = rb"(?:[_.-]*+[A-Z]?[a-z]{2,14}+(?![a-z]))++"
"""Whole words and nothing else, as in `TestParse_emptyInput`."""
_WORD_OPENING = rb"[_.+-](?=(..))"
_LONGEST_LEAD = 4
"""Characters that may come before a prefix at the start of a run, such as the "32m" of a colour code."""


def find(text: str, data: bytes) -> list[Secret]:
    """Find the tokens in a text. `data` is the same text with one byte for each character.

    Only a long unbroken run can hold a token. So the runs say which shapes are worth looking for, usually none.
    """
    letters = data.translate(_RUN_LETTERS)
    numbers: tuple[int, ...] = ()
    start = letters.find(_SHORTEST_RUN)
    while start >= 0:
        end = letters.find(b" ", start, start + _LONGEST_RUN)
        if end < 0:
            end = start + _LONGEST_RUN
        if begun := _shapes_begun_in(data[start:end]):
            numbers = tuple({*numbers, *begun})
        start = letters.find(_SHORTEST_RUN, end)
    if not numbers:
        return []
    return [
        Secret(*token.span(), SHAPES[number].kind)
        for number in sorted(numbers)
        for token in compiled(pattern_of(SHAPES[number])).finditer(text)
    ]


@cache
def pattern_of(shape: Shape) -> str:
    """The pattern for a whole token of this shape."""
    prefixes = shape.prefixes.replace(".", r"\.").split()
    if shape.head:
        return f"{_WORD_START}{shape.head}(?:{'|'.join(prefixes)}){shape.rest}"
    # A search skips ahead only if a pattern opens with a letter, so the word's start is checked after that letter.
    openings = [
        prefix if compiled(_UNMISTAKABLE).match(prefix.encode()) else f"{prefix[0]}(?<={_WORD_START}.){prefix[1:]}"
        for prefix in prefixes
    ]
    return f"(?:{'|'.join(openings)}){shape.rest}"


@lru_cache(maxsize=8192)  # Most runs are long names in code, and come up again and again.
def _shapes_begun_in(run: bytes) -> tuple[int, ...]:
    """The positions in SHAPES of those whose prefix begins a word of a run."""
    if compiled(_PLAIN_NAME).fullmatch(run):
        return ()
    prefixes = _prefixes_by_opening()
    openings = [run[lead : lead + 2] for lead in range(_LONGEST_LEAD + 1)] + compiled(_WORD_OPENING).findall(run)
    openings += [prefix[:2] for prefix in compiled(_UNMISTAKABLE).findall(run)]
    candidates = [candidate for opening in prefixes.keys() & openings for candidate in prefixes[opening]]
    return tuple([number for prefix, number in candidates if prefix in run and len(run) >= SHAPES[number].shortest])


@cache
def _prefixes_by_opening() -> dict[bytes, list[tuple[bytes, int]]]:
    """Each prefix and its shape's position in SHAPES, under the prefix's first two characters."""
    table: dict[bytes, list[tuple[bytes, int]]] = {}
    for number, shape in enumerate(SHAPES):
        for prefix in shape.prefixes.encode().split():
            table.setdefault(prefix[:2], []).append((prefix, number))
    return table
