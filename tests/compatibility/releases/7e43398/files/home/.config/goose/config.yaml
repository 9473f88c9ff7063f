# mine
extensions:
  other:
    cmd: other
  callimachus:
    type: stdio
    name: callimachus
    cmd: /tmp/callimachus-fixture/bin/uv
    args:
    - run
    - --quiet
    - --script
    - /tmp/callimachus-fixture/state/data/plugin/plugins/claude-code/server.py
    - --for
    - goose
    - --lean
    enabled: true
model: m
