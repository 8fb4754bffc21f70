#compdef warpsight graphsignal-run graphsignal-top

_warpsight() {
  local -a reply candidates
  reply=("${(@f)$(command warpsight completion words "${(@)words[1,CURRENT-1]}" "$PREFIX" 2>/dev/null)}")
  case $reply[1] in
  words)
    compset -P 1 '-*=' && reply=("${(@)reply#-*=}")
    candidates=("${(@)${(@)reply[2,-1]}/$'\t'/:}")
    _describe warpsight candidates
    ;;
  files)
    compset -P 1 '-*='
    _files
    ;;
  command*)
    local count=${reply[1]#command }
    shift $((CURRENT - count)) words
    CURRENT=$count
    _normal
    ;;
  esac
}

# From fpath this file is the function's first call; sourced, it only defines it.
if [[ $funcstack[1] == _warpsight ]]; then
  _warpsight "$@"
else
  compdef _warpsight warpsight graphsignal-run graphsignal-top
fi
