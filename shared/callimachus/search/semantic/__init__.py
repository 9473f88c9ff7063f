"""Search by meaning. `chunks` cuts threads up, `model` embeds, `store` keeps vectors, `embed` fills the store and
`meaning` asks it. Nothing here is imported until it is used, and only `embed` on request ever downloads."""
