# Completion of warpsight for bash 4.3 and later.

_warpsight() {
  # Bash also breaks words at = and :, so pieces with no space between them are joined again.
  local words=() starts=() rest=${COMP_LINE:0:COMP_POINT} reply i
  for ((i = 0; i <= COMP_CWORD; i++)); do
    if ((i == 0)) || [[ $rest == [[:space:]]* ]]; then words+=('') starts+=("$i"); fi
    if ((i == COMP_CWORD)); then
      words[-1]+=${rest#"${rest%%[![:space:]]*}"}
    else
      words[-1]+=${COMP_WORDS[i]} rest=${rest#*"${COMP_WORDS[i]}"}
    fi
  done

  mapfile -t reply < <(command warpsight completion words "${words[@]}" 2>/dev/null)
  COMPREPLY=()
  case ${reply[0]-} in
  words)
    reply=("${reply[@]%%$'\t'*}")
    reply=("${reply[@]#-*=}")
    COMPREPLY=("${reply[@]:1}")
    ;;
  files) compopt -o default ;;
  command*)
    i=${reply[0]#command }
    if declare -F _command_offset >/dev/null; then # from the bash-completion package
      _command_offset "${starts[-i]}"
      ((${#COMPREPLY[@]})) || compopt -o default
    else
      compopt -o default
      ((i > 1)) || [[ $2 == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$2")
    fi
    ;;
  esac
}

complete -F _warpsight warpsight graphsignal-run graphsignal-top
