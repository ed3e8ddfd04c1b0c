"""Copy WordLlama's tokenizer, token vectors and licence into src/gadfly/text/resources.

Its package has compiled code, and so no wheel for some systems, and gadfly needs only these files.
Usage: pip download --no-deps wordllama==0.4.0.post1
       python scripts/copy_token_vectors.py wordllama-*.whl
"""

import gzip
import sys
from pathlib import Path
from zipfile import ZipFile

OUT = Path(__file__).parents[1] / "src/gadfly/text/resources"
NOTICE = b"""\
wordllama.safetensors and wordllama-tokenizer.json.gz are the model l2_supercat_256 of WordLlama
0.4.0.post1 (https://github.com/dleemiller/WordLlama), unchanged but for compression. Its author
trained it from the token embeddings of models with Llama 2's vocabulary, and publishes it under
the licence below.

"""


def main(wheel: Path) -> None:
    with ZipFile(wheel) as package:
        vectors = package.read("wordllama/weights/l2_supercat_256.safetensors")
        tokenizer = package.read("wordllama/tokenizers/l2_supercat_tokenizer_config.json")
        licence = package.read("wordllama-0.4.0.post1.dist-info/licenses/LICENSE")
    (OUT / "wordllama.safetensors").write_bytes(vectors)
    (OUT / "wordllama-tokenizer.json.gz").write_bytes(gzip.compress(tokenizer, mtime=0))
    (OUT / "WORDLLAMA-LICENSE").write_bytes(NOTICE + licence)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
