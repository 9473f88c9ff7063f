"""Turn threads into facts and handoffs with a model: `parts` cuts a thread up, `request` words the call, `facts`
checks and records the answer, `results` keeps it, `run` does one thread and `queue` many."""
