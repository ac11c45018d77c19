#compdef snapbus
# Verbs and options come from --help, and keys from the live bus.

local program=$words[1] verb i
local -i operands=0
local -a bus
for ((i = 2; i < CURRENT; i++)); do
    case $words[i] in
    --bus) bus=(--bus $words[++i]) ;;
    --bus=*) bus=($words[i]) ;;
    -*) ;;
    *) if [[ -n $verb ]]; then ((++operands)); else verb=$words[i]; fi ;;
    esac
done

if [[ $words[CURRENT-1] == --bus ]]; then
    compadd -- ${(f)"$($program ls 2>/dev/null | sed '1d; s/ .*//')"}
elif [[ $words[CURRENT-1] == --type ]]; then
    compadd bytes text json bool {u,i}{8,16,32,64} f32 f64
elif [[ -z $verb && $PREFIX == -* ]]; then
    compadd -- --bus --help --version
elif [[ -z $verb ]]; then
    compadd -- ${(f)"$($program --help | sed -n 's/^  \([a-z]*\) .*/\1/p')"}
elif [[ $PREFIX == -* ]]; then
    compadd -- ${(f)"$($program $verb --help 2>/dev/null | sed -n 's/^  \(--[a-z-]*\) .*/\1/p')"}
else
    case $verb:$operands in
    bridge:0) compadd export import ;;
    load:* | replay:* | info:* | export:* | restore:* | record:0 | save:0) _files ;;
    put:0 | get:0 | history:0 | del:* | dump:* | watch:* | log:* | top:* | record:* | save:* | serve:* | bridge:*)
        compadd -- ${(f)"$($program $bus dump --keys -- "${(Q)PREFIX}*" 2>/dev/null)"} || _files
        ;;
    esac
fi
