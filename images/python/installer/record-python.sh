#!/bin/sh
# Prints a script that gives uv's question about Python the answer that the image's Python gives.
# Without a cache that lasts, uv would start Python to ask at each install, which is slow under gVisor.
set -eu

work=$(mktemp -d)
printf '#!/bin/sh\n/usr/bin/python3 "$@" | tee %s/answer\n' "$work" >"$work/python"
chmod +x "$work/python"
/usr/local/bin/uv python find --no-cache "$work/python" >/dev/null
printf "#!/bin/sh\nprintf %%s '%s'\n" "$(sed "s/'/'\\\\''/g" "$work/answer")"
rm -r "$work"
