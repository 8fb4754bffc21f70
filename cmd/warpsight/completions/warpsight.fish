# Completion of warpsight for fish.

function __warpsight_complete
    set -l last (commandline --current-token --cut-at-cursor)
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l reply (command warpsight completion words $words "$last" 2>/dev/null)
    switch "$reply[1]"
        case words
            string join -- \n $reply[2..]
        case files
            # A command that has no completions gets file names.
            complete --do-complete "__warpsight_files $last"
        case 'command *'
            set -l line (string escape -- $words) "$last"
            set -l first (string replace 'command ' - $reply[1])
            complete --do-complete "$line[$first..-1]"
    end
end

for name in warpsight graphsignal-run graphsignal-top
    complete --command $name --erase
    complete --command $name --no-files --arguments '(__warpsight_complete)'
end
