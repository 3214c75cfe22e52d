# Made by `python -m tools.generate`. Do not edit.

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
complete -c pipectl -n __pipectl_wants_command -a run -d 'Run a pipeline, reusing the results that are up to date'
complete -c pipectl -n __pipectl_wants_command -a resume -d 'Continue a run that failed, crashed or was cancelled'
complete -c pipectl -n __pipectl_wants_command -a plan -d 'Show what `run` would do, and why'
complete -c pipectl -n __pipectl_wants_command -a validate -d 'Check specs, and show every problem at once'
complete -c pipectl -n __pipectl_wants_command -a accept -d 'Record the present outputs as up to date, without running anything'
complete -c pipectl -n __pipectl_wants_command -a status -d 'Show how a run went, or how far it has come'
complete -c pipectl -n __pipectl_wants_command -a runs -d 'List a pipeline'"'"'s runs, newest first, with their parameters and metrics'
complete -c pipectl -n __pipectl_wants_command -a logs -d 'Print what a task printed, or what all of them did'
complete -c pipectl -n __pipectl_wants_command -a graph -d 'Draw the stages and their edges, and mark what is out of date'
complete -c pipectl -n __pipectl_wants_command -a report -d 'Write one run as a self-contained HTML page, or as JUnit XML'
complete -c pipectl -n __pipectl_wants_command -a gc -d 'Drop old runs, with their logs and the results that later runs replaced'
complete -c pipectl -n __pipectl_wants_command -a watch -d 'Run a pipeline, and again whenever something that it depends on changes'
complete -c pipectl -n __pipectl_wants_command -a init -d 'Write a starter pipeline.toml in the working folder'
complete -c pipectl -n __pipectl_wants_command -a schema -d 'Print a JSON Schema of specs, for editors'
complete -c pipectl -n __pipectl_wants_command -a deploy -d 'Store an immutable copy of a pipeline, to run by name'
complete -c pipectl -n __pipectl_wants_command -a deployments -d 'List deployments and their versions, roll one back, or remove one'
complete -c pipectl -n __pipectl_wants_command -a serve -d 'Run schedules, and serve a web page and an HTTP API'
complete -c pipectl -n __pipectl_wants_command -a submit -d 'Start a run on a daemon, follow it, and exit with its status'
