# Hands its arguments to `ptxt wrap`, and runs the reply. The lines above say where that is.
ptxt_call=$(
    search=$PATH PATH=$ptxt_path
    call=$(mktemp -d "$ptxt_folder/calls/XXXXXX") && mkfifo "$call/busy" || exit
    printf '%s\0' "$PPID" "$PWD" "$search" "$@" >"$call/request" || exit
    # Opening a pipe for both reading and writing never blocks.
    exec 3<>"$call/busy"
    echo "${call##*/}" 1<>"$ptxt_folder/queue"
    # What was queued while `serving` exists is taken. Then the pipe is held open until the reply is there, or ptxt is gone.
    [ -e "$ptxt_folder/serving" ] && kill -0 "$ptxt_process" && read -r _ <&3 || exit
    exec <"$call/busy" 3>&-
    read -r _
    echo "$call"
) && [ -f "$ptxt_call/reply" ] && . "$ptxt_call/reply"
echo "error: the ptxt wrap that was to take this call has ended" >&2
exit 1
