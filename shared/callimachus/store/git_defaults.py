"""What makes git print the same for everyone, whatever the user's settings and variables say.

Settings that describe the user's files or their way to a remote, such as attributes, ignore patterns and credentials,
are theirs and still apply.
"""

import os

_SETTINGS = """
    core.quotePath=false core.fsmonitor=false core.bigFileThreshold=512m
    color.ui=never color.diff=never color.grep=never color.status=never color.branch=never
    i18n.logOutputEncoding=UTF-8 i18n.commitEncoding=UTF-8 format.pretty=medium
    log.showRoot=true log.showSignature=false log.follow=false log.date=default log.decorate=no log.abbrevCommit=false
    diff.algorithm=default diff.indentHeuristic=true diff.context=3 diff.interHunkContext=0 diff.renames=true
    diff.renameLimit=1000 diff.noprefix=false diff.mnemonicPrefix=false diff.srcPrefix=a/ diff.dstPrefix=b/
    diff.relative=false diff.suppressBlankEmpty=false diff.submodule=short diff.ignoreSubmodules=untracked
    status.showUntrackedFiles=normal submodule.recurse=false
    grep.lineNumber=false grep.column=false grep.fullName=false grep.patternType=basic
""".split()

WORDS = (
    "--no-optional-locks",
    *(word for setting in (*_SETTINGS, f"diff.orderFile={os.devnull}") for word in ("-c", setting)),
)
"""They go before any command."""

_NO_HELPERS = ("--no-ext-diff", "--no-textconv")
OPTIONS = {"log": _NO_HELPERS, "show": _NO_HELPERS, "diff": _NO_HELPERS, "blame": ("--no-textconv",)}
"""By command, the options against settings that no value turns off."""

DROPPED_VARIABLES = frozenset(
    """GIT_DIR GIT_WORK_TREE GIT_INDEX_FILE GIT_COMMON_DIR GIT_DIFF_OPTS GIT_LITERAL_PATHSPECS GIT_GLOB_PATHSPECS
    GIT_NOGLOB_PATHSPECS GIT_ICASE_PATHSPECS""".split()
)
"""Those by which a git that runs us names its own repository, and those that change what an option or a path means."""
