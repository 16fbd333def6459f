"""The content of the API tab: parameter descriptions and code samples for each endpoint."""

import json
import re

from shature.pipeline.animation import MAX_FPS, MAX_SECONDS
from shature.resources import ASSETS
from shature.structures.presets import load_gestures, load_presets
from shature.structures.views import MAX_VIEW_COUNT

SAMPLE_PHOTO_PATH = ASSETS / "examples/people/blue-shirt.jpg"
SAMPLE_PHOTO_ROUTE = "/sample-person.jpg"

_LOGIN_COMMENT = "Set the environment variables SHATURE_USER and SHATURE_PASSWORD to your login."
_SAMPLE_ARGUMENTS: dict[str, dict[str, object]] = {
    "/transfer": {"pose": "wave"},
    "/animate": {"poses": ["wave"], "fps": 12, "height": 384},
}
_RESULT_SUFFIXES = {"/transfer": "png", "/animate": "mp4"}
_ARGUMENT_FORMATS = {"python": "{}={}", "javascript": "{}: {}", "bash": '"{}": {}'}
_PYTHON_SAMPLE = """\
import shutil
from urllib.request import urlretrieve

from gradio_client import Client, handle_file

photo, _ = urlretrieve("<url><photo_route>")  # or the path of your own photo
client = Client("<url>"<login>)
result = client.predict(person=handle_file(photo), <arguments>, api_name="<endpoint>")
shutil.copy(result, "result.<suffix>")"""
_JAVASCRIPT_SAMPLE = """\
import { writeFile } from "node:fs/promises";
import { Client, handle_file } from "@gradio/client";

const photo = await (await fetch("<url><photo_route>")).blob(); // or a Blob of your own photo
const client = await Client.connect("<url>"<login>);
const { data: [result] } = await client.predict("<endpoint>", { person: handle_file(photo), <arguments> });
await writeFile("result.<suffix>", (await client.fetch(result.url)).body);
client.close();"""
_BASH_SAMPLE = """\
URL='<url>'
COOKIES=$(mktemp)
request() { curl -fsS -b "$COOKIES" "$@"; }
<login>request "$URL<photo_route>" -o sample-person.jpg  # or use your own photo
PERSON=$(request "$URL/gradio_api/upload" -F files=@sample-person.jpg | cut -d '"' -f 2)
EVENT_ID=$(request "$URL/gradio_api/call/v2<endpoint>" -H 'Content-Type: application/json' \\
  -d '{"person": {"path": "'"$PERSON"'", "meta": {"_type": "gradio.FileData"}},
       <arguments>}' | cut -d '"' -f 4)
RESULT=$(request "$URL/gradio_api/call<endpoint>/$EVENT_ID" | grep -o '"path": *"[^"]*"' | cut -d '"' -f 4)
request "$URL/gradio_api/file=$RESULT" -o result.<suffix>
rm "$COOKIES\""""


def describe_parameters(endpoint: str) -> dict[str, str]:
    """Return the description of each parameter of `endpoint`, and of its "result"."""
    gestures = list(load_gestures())
    presets = (
        f"a stance ({', '.join(name for name in load_presets() if name not in gestures)}), "
        f'a gesture ({", ".join(gestures)}), or both, as in "walk+wave"'
    )
    is_image = endpoint == "/transfer"
    return {
        "person": "A photo of the person to edit: JPEG, PNG, WebP, HEIC or AVIF. The largest person is used.",
        "pose": f"A photo or OpenPose JSON file whose pose is fitted to the person, or a preset: {presets}. "
        "By default the pose is kept.",
        "poses": "A list of key poses, each like the pose of /transfer. Null is the photo's own pose, which also "
        "precedes a single key pose.",
        "video": f"In place of poses, a video of at most {MAX_SECONDS} seconds whose largest person is followed.",
        "format": '"mp4", "webp" or "gif". A transparent background needs "webp".',
        "fps": f"Frames per second, from 1 to {MAX_FPS}.",
        "seconds_per_pose": f"The time from one key pose to the next. All together may take {MAX_SECONDS} seconds.",
        "face": "A photo whose face and hair replace the person's.",
        "upper": "A photo whose upper garment replaces the person's.",
        "pants": "A photo whose pants or skirt replace the person's.",
        "outfit": "A photo whose clothes and shoes replace the person's, except where upper, pants or shoes is given.",
        "hair": "A photo whose hair replaces the person's, or the hair that face brings.",
        "shoes": "A photo whose shoes replace the person's.",
        "views": f"A list of up to {MAX_VIEW_COUNT} other photos of the person in the same clothes, as from behind.",
        "checkpoint": "The name of the generator's weights, as listed on the page's API tab.",
        "quality": '"best" runs the generator; "fast" returns the warped photo without it.',
        "background": '"keep", "transparent", a CSS color such as "#336699", or a photo.',
        "frame": '"keep" fits the pose into the photo; "expand" pads the photo where the pose needs room.',
        "height": "The result's height in pixels. By default the photo's own, "
        + ("up to 50 megapixels." if is_image else "up to 1280 pixels a side."),
        "output": '"image", or "mask" for the soft matte of the person in it, in grayscale.',
        "result": f"The result as a {'PNG' if is_image else 'video'} file, marked as AI-edited.",
    }


def create_code_samples(endpoint: str, url: str, *, requires_login: bool) -> dict[str, str]:
    """Return by language a complete program that calls `endpoint` of the app at `url` and saves the result."""
    samples = {"python": _PYTHON_SAMPLE, "javascript": _JAVASCRIPT_SAMPLE, "bash": _BASH_SAMPLE}
    login_code = dict.fromkeys(samples, "")
    if requires_login:
        samples["python"] = f"# {_LOGIN_COMMENT}\nimport os\n{_PYTHON_SAMPLE}"
        samples["javascript"] = f"// {_LOGIN_COMMENT}\n{_JAVASCRIPT_SAMPLE}"
        samples["bash"] = f"# {_LOGIN_COMMENT}\n{_BASH_SAMPLE}"
        login_code = {
            "python": ', auth=(os.environ["SHATURE_USER"], os.environ["SHATURE_PASSWORD"])',
            "javascript": ", { auth: [process.env.SHATURE_USER, process.env.SHATURE_PASSWORD] }",
            "bash": 'request "$URL/login" -c "$COOKIES" -o /dev/null \\\n'
            '  --data-urlencode "username=$SHATURE_USER" --data-urlencode "password=$SHATURE_PASSWORD"\n',
        }
    values = {"<endpoint>": endpoint, "<url>": url.rstrip("/"), "<photo_route>": SAMPLE_PHOTO_ROUTE}
    values["<suffix>"] = _RESULT_SUFFIXES[endpoint]

    def fill_sample(language: str) -> str:
        arguments = (
            _ARGUMENT_FORMATS[language].format(name, json.dumps(value))
            for name, value in _SAMPLE_ARGUMENTS[endpoint].items()
        )
        replacements = values | {"<login>": login_code[language], "<arguments>": ", ".join(arguments)}
        return re.sub("|".join(replacements), lambda match: replacements[match[0]], samples[language])

    return {language: fill_sample(language) for language in samples}
