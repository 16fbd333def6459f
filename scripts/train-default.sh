#!/usr/bin/env bash
# Fine-tune the default generator, from its public sources into runs/default. Run again, it resumes.
# Arguments replace the default options of `shature train`. It needs git and the `train` extra.
set -euo pipefail
sources=data/sources

fetch_source() { # directory, repository, commit, the paths that are needed
  if [ ! -e "$sources/$1.done" ]; then
    [ -d "$sources/$1/.git" ] || git clone --filter=blob:none --no-checkout "https://github.com/$2" "$sources/$1"
    git -C "$sources/$1" checkout "$3" -- "${@:4}"
    touch "$sources/$1.done"
  fi
}

prepare_shop() { # name, and a regular expression for the photos that show a person
  mkdir -p "$sources/$1-photos"
  find "$sources/$1" -regextype posix-extended -regex ".*/$2-[a-z]+_(main|back)\.jpg" \
    -exec cp -p {} "$sources/$1-photos" \;
  (
    cd "$sources/$1-photos"
    echo from,to
    for back in *_back.jpg; do
      main=${back/_back/_main}
      [ ! -e "$main" ] || printf '%s,%s\n' "$back" "$main" "$main" "$back"
    done
  ) >"$sources/$1.csv"
  shature prepare --images "$sources/$1-photos" --pairs "$sources/$1.csv" -o "data/$1"
}

fetch_source ccp bearpaw/clothing-co-parsing fe34fb7 photos
fetch_source luma magento/magento2-sample-data 5380756 pub/media/catalog/product/{m,w}
fetch_source venia PMET-public/sample-data-media-venia 73669c6 catalog/product/v

# CCP's numbers that end in 0 or 5 are test sets. The labels are the parser's, so that training meets its errors.
rm -f "$sources"/ccp/photos/*[05].jpg
printf 'photo,person\n*,\n' >"$sources/ccp/photos/identities.csv"
shature prepare --images "$sources/ccp/photos" --test-share 0.01 -o data/ccp
prepare_shop luma '[mw][hjst][0-9]+'
prepare_shop venia 'v(d|dl|p|sk|sw|t)[0-9]+'
data=(data/ccp data/luma data/venia) weights=(0.8 0.08 0.04)

# The Face Research Lab London Set (doi 10.6084/m9.figshare.5047666.v5) is used if it is there, with one subdirectory
# for each person and expression.
if [ -d "$sources/london" ]; then
  shature prepare --images "$sources/london" --test-share 0.05 -o data/london
  data+=(data/london) weights+=(0.08)
fi
[ $# -gt 0 ] || set -- --preset finetune --start-from default
shature train "${data[@]}" --mix "${weights[@]}" -o runs/default "$@"
