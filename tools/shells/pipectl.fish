function __pipectl_wants_command
    test (count (commandline -opc)) -eq 1; and not string match -q -- '-*' (commandline -ct)
end

function __pipectl_offer
    set -l words (commandline -opc)
    set -l typed (commandline -ct)
    set -l program (string replace -r '^~/' "$HOME/" -- $words[1])
    set -l lines ($program complete -- (string join ' ' -- (string escape -- $words) "$typed") 2>/dev/null)
    # For a command that it does not know, fish completes paths.
    switch "$lines[1]"
        case 'files*'
            complete -C "__pipectl_paths $typed"
        case 'folders*'
            complete -C "__pipectl_paths $typed" | string match -- '*/'
        case 'specs*'
            complete -C "__pipectl_paths $typed" | string match -er -- '(?:/|\.toml)$'
        case 'words*'
            string join \n -- $lines[2..-1]
    end
end

complete -c pipectl -f
complete -c pipectl -n 'not __pipectl_wants_command' -a '(__pipectl_offer)'
@COMMANDS@
