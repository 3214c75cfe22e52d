# Made by `python -m tools.generate`. Do not edit.

_pipectl() {
    local kind typed word rest cut line=${COMP_LINE:0:COMP_POINT} current=${2//\\/}
    COMPREPLY=()
    if [[ $COMP_CWORD == 1 && $2 != -* ]]; then
        for word in run resume plan validate accept status runs logs graph report gc watch init schema deploy deployments serve submit; do
            [[ $word == "$2"* ]] && COMPREPLY+=("$word")
        done
        return 0
    fi
    {
        IFS=$'\t' read -r kind typed
        # Bash replaces only what follows the last `=` or `:` of a word.
        cut=$((${#typed} > ${#current} ? ${#typed} - ${#current} : 0))
        while IFS=$'\t' read -r word rest; do
            word=${word:cut}
            # Inside open quotes the word goes in as it is, and bash closes them.
            [[ ${line%"$2"} == *[\'\"] && $word != *[\'\"\$\`\\\!]* ]] || printf -v word %q "$word"
            COMPREPLY+=("$word")
        done
    } < <("${1/#\~\//$HOME/}" complete -- "$line" 2>/dev/null)
    case $kind in
        files) compopt -o default ;;
        folders) compopt -o dirnames ;;
        specs)
            compopt -o filenames -o plusdirs
            while IFS= read -r word; do COMPREPLY+=("$word"); done < <(compgen -f -X '!*.toml' -- "$typed")
            ;;
        words) [[ ${COMPREPLY[0]-} == *= ]] && compopt -o nospace ;;
    esac
    return 0
}

complete -F _pipectl pipectl
