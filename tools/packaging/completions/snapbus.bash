# bash completion for snapbus. Verbs and options come from --help, and keys from the live bus.

_snapbus() {
    local program=$1 previous=$3 verb='' bus=() operands=0 words i
    # Not $2: bash also splits words at ':' and '=', which keys may hold.
    local line=${COMP_LINE:0:COMP_POINT}
    local word=${line##* }
    read -ra words <<<"${line% *}"
    for ((i = 1; i < ${#words[@]}; i++)); do
        case ${words[i]} in
        --bus) bus=(--bus "${words[++i]}") ;;
        --bus=*) bus=("${words[i]}") ;;
        -*) ;;
        *) if [[ $verb ]]; then ((++operands)); else verb=${words[i]}; fi ;;
        esac
    done

    local candidates=''
    if [[ $previous == --bus ]]; then
        candidates=$("$program" ls 2>/dev/null | sed '1d; s/ .*//')
    elif [[ $previous == --type ]]; then
        candidates=$(printf '%s\n' bytes text json bool {u,i}{8,16,32,64} f32 f64)
    elif [[ -z $verb && $word == -* ]]; then
        candidates=$(printf '%s\n' --bus --help --version)
    elif [[ -z $verb ]]; then
        candidates=$("$program" --help | sed -n 's/^  \([a-z]*\) .*/\1/p')
    elif [[ $word == -* ]]; then
        candidates=$("$program" "$verb" --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\) .*/\1/p')
    else
        case $verb:$operands in
        bridge:0) candidates=$'export\nimport' ;;
        load:* | replay:* | info:* | export:* | restore:* | record:0 | save:0 | cut:*) return ;;
        put:0 | get:0 | type:0 | history:0 | del:* | dump:* | watch:* | log:* | top:* | record:* | save:* | serve:* | bridge:*)
            candidates=$("$program" "${bus[@]}" dump --keys -- "$word*" 2>/dev/null)
            ;;
        esac
    fi

    # Not compgen -W, which would expand what a key holds.
    local candidate quoted
    COMPREPLY=()
    while IFS= read -r candidate; do
        [[ $candidate && $candidate == "$word"* ]] || continue
        printf -v quoted %q "${candidate:${#word}-${#2}}"
        COMPREPLY+=("$quoted")
    done <<<"$candidates"
}

complete -o default -F _snapbus snapbus
