"""Each shell's code around the table of completions, which takes the place of @CASES@."""

_BASH = r"""# Callimachus for bash. Save it as ~/.local/share/bash-completion/completions/callimachus
_callimachus_look_up() {
  case $1 in
@CASES@
    *) offered=() files=; return 1 ;;
  esac
}

_callimachus() {
  local current=${COMP_WORDS[COMP_CWORD]} command= option= position=0 index word files
  local -a offered
  for ((index = 1; index < COMP_CWORD; index++)); do
    word=${COMP_WORDS[index]}
    if [[ $word == = && $option ]]; then :  # bash splits --option=value in three.
    elif [[ $word == -* ]]; then
      option=
      [[ $word != - ]] && _callimachus_look_up "$command $word" && option=$word
    elif [[ $option ]]; then option=
    elif [[ $command ]]; then position=$((position + 1))
    else command=$word
    fi
  done
  [[ $current == = ]] && current=
  if [[ $current == -* ]]; then _callimachus_look_up "$command -"
  elif [[ $option ]]; then _callimachus_look_up "$command $option"
  elif [[ $command ]]; then _callimachus_look_up "$command $position" || _callimachus_look_up "$command *"
  else _callimachus_look_up ""
  fi
  COMPREPLY=()
  for word in "${offered[@]}"; do
    [[ $word == "$current"* ]] && COMPREPLY+=("$word")
  done
  [[ $files ]] && compopt -o default 2>/dev/null
  return 0
}

# bash 3, which macOS has, cannot turn file names on for one completion only.
if type compopt >/dev/null 2>&1; then complete -F _callimachus callimachus
else complete -o default -F _callimachus callimachus
fi
"""

_ZSH = r"""#compdef callimachus
# Callimachus for zsh. Save it as _callimachus in a folder of $fpath, or source it after compinit
_callimachus_look_up() {
  case $1 in
@CASES@
    *) offered=() files=; return 1 ;;
  esac
}

_callimachus() {
  local command= option= position=0 word files
  local -a offered
  for word in "${(@)words[2,CURRENT-1]}"; do
    if [[ $word == -* ]]; then
      option=
      [[ $word != - ]] && _callimachus_look_up "$command $word" && option=$word
    elif [[ -n $option ]]; then option=
    elif [[ -n $command ]]; then position=$((position + 1))
    else command=$word
    fi
  done
  if [[ $PREFIX == --*=* ]]; then
    _callimachus_look_up "$command ${PREFIX%%=*}"
    compset -P 1 '*='
  elif [[ $PREFIX == -* ]]; then _callimachus_look_up "$command -"
  elif [[ -n $option ]]; then _callimachus_look_up "$command $option"
  elif [[ -n $command ]]; then _callimachus_look_up "$command $position" || _callimachus_look_up "$command *"
  else _callimachus_look_up ""
  fi
  if [[ -n $files ]]; then _files
  else _describe callimachus offered
  fi
}

if [[ $funcstack[1] == _callimachus ]]; then _callimachus "$@"
else compdef _callimachus callimachus
fi
"""

_FISH = r"""# Callimachus for fish. Save it as ~/.config/fish/completions/callimachus.fish
function __callimachus_look_up
    switch $argv[1]
@CASES@
        case '*'
            return 1
    end
    return 0
end

function __callimachus
    set -l before (commandline -opc)
    set -l current (commandline -ct)
    set -l name ''
    set -l option ''
    set -l position 0
    set -e before[1]
    for word in $before
        if string match -q -- '-*' $word
            set option ''
            test "$word" != -; and __callimachus_look_up "$name $word" '' >/dev/null; and set option $word
        else if test -n "$option"
            set option ''
        else if test -n "$name"
            set position (math $position + 1)
        else
            set name $word
        end
    end
    if string match -q -- '--*=*' "$current"
        set -l parts (string split -m 1 = -- $current)
        __callimachus_look_up "$name $parts[1]" "$parts[2]" | string replace -r -- '^' "$parts[1]="
    else if string match -q -- '-*' "$current"
        __callimachus_look_up "$name -"
    else if test -n "$option"
        __callimachus_look_up "$name $option" "$current"
    else if test -n "$name"
        __callimachus_look_up "$name $position" "$current"; or __callimachus_look_up "$name *" "$current"
    else
        __callimachus_look_up ''
    end
end

complete -c callimachus -e
complete -c callimachus -f -a '(__callimachus)'
"""

_POWERSHELL = r"""# Callimachus for PowerShell. Save it as a .ps1 file, and dot-source that in $PROFILE
Register-ArgumentCompleter -Native -CommandName callimachus -ScriptBlock {
    param($current, $ast, $cursor)
    $table = [hashtable]::new()  # Unlike @{}, it tells -n from -N.
@CASES@
    $name = ''; $option = ''; $position = 0; $prefix = ''
    foreach ($element in $ast.CommandElements | Select-Object -Skip 1) {
        if ($element.Extent.EndOffset -ge $cursor) { break }
        $word = $element.Extent.Text
        if ($word -like '-*') { $option = if ($word -ne '-' -and $table["$name $word"]) { $word } else { '' } }
        elseif ($option) { $option = '' }
        elseif ($name) { $position++ }
        else { $name = $word }
    }
    if ($current -like '--*=*') { $option, $current = $current -split '=', 2; $prefix = "$option=" }
    $offer = if ($current -like '-*') { $table["$name -"] }
        elseif ($option) { $table["$name $option"] }
        elseif (-not $name) { $table[''] }
        elseif ($table["$name $position"]) { $table["$name $position"] }
        else { $table["$name *"] }
    # Given nothing, PowerShell offers file names.
    foreach ($entry in $offer.Words) {
        $word, $about = $entry -split "`t", 2
        if ($word.StartsWith($current)) {
            [System.Management.Automation.CompletionResult]::new("$prefix$word", $word, 'ParameterValue', $about)
        }
    }
}
"""

SCRIPTS = {"bash": _BASH, "zsh": _ZSH, "fish": _FISH, "powershell": _POWERSHELL}
