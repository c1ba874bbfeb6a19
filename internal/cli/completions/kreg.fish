function __kreg_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -g __kreg_found ($words[1] __complete --word="$word" -- $words[2..] 2>/dev/null)
    set -q __kreg_found[1]
end

complete -c kreg -n __kreg_complete -f -a '$__kreg_found'
