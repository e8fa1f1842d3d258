#!/usr/bin/env bash
# Runs a Windows program under Wine, as on a Czech Windows 10. For Debian 12's Wine 8; `make windows` comes first.
set -euo pipefail
work=$(realpath "$(dirname "$0")/../../build/windows")
export WINEPREFIX=$work/wine WINEDEBUG=-all
# From this locale, Wine takes the language and the code pages 1250 and 852.
export LOCPATH=$work/locales
czech() { env -u LANG -u LANGUAGE LC_ALL=cs_CZ.UTF-8 "$@"; }
# No prompts to download Mono or Gecko, no menu entries, browser or debugger; and Microsoft's C runtime first.
export WINEDLLOVERRIDES='mscoree,mshtml,winemenubuilder.exe,winebrowser.exe,winedbg.exe=d;ucrtbase=n,b'

system=$WINEPREFIX/drive_c/windows/system32
if [ ! -e "$system/bcryptprimitives.dll" ]; then
    mkdir -p "$LOCPATH"
    localedef -i cs_CZ -f UTF-8 "$LOCPATH/cs_CZ.UTF-8"
    czech wine winecfg -v win10 </dev/null >/dev/null 2>&1
    czech wineserver --wait
    # Two things that Windows has and Wine 8 lacks: complex numbers in the C runtime (NumPy), and ProcessPrng (Rust).
    cp --remove-destination "$work/conda/ucrtbase.dll" "$system"
    x86_64-w64-mingw32-gcc -shared -s -o "$system/bcryptprimitives.dll" "$(dirname "$0")/process_prng.c" -ladvapi32
fi
# Whatever the program left running in this prefix ends with it.
# Under Wine, Python cannot open a file as its standard output, but a pipe works.
{ czech wine "$@" || status=$?; wineserver --kill || true; exit "${status:-0}"; } 2>&1 | cat
