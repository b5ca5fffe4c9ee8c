"""Write what PyTorch makes of a few texts, for the tests that hold our BERT to it.

    pip install torch transformers
    python golden.py BERT-FOLDER

BERT-FOLDER holds google/bert_uncased_L-2_H-128_A-2, whose results go to google.json. This also
writes small/, a BERT with random weights and another shape, and its results to small.json.
"""

import json
import string
import sys
from pathlib import Path

import torch
from transformers import BertConfig, BertModel, BertTokenizer

HERE = Path(__file__).parent
WORDS = "script alert union select from users table green shop news late ##ing ##ed"
TEXTS = [
    "",
    "id=1' UNION SELECT user_name, passwd FROM wp_users--",
    "/Search?q=<script>alert(document.cookie)</script>",
    "../../etc/passwd%00 sτring Привет \U0001f980",
    "an unbelievably ordinary sentence about 1,299 green tables " * 3,
]


def write_small(folder: Path) -> None:
    letters = string.ascii_lowercase + string.digits
    words = WORDS.split()
    special = ["[PAD]", "[unused0]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    pieces = [*special, *string.punctuation, *letters, *(f"##{one}" for one in letters), *words]
    config = BertConfig(
        vocab_size=len(pieces),
        hidden_size=12,
        intermediate_size=20,
        num_hidden_layers=3,
        num_attention_heads=3,
        max_position_embeddings=200,
    )
    torch.manual_seed(0)
    model = BertModel(config, add_pooling_layer=False)
    # Biases start at zero and gains at one, which would hide a tensor that is read wrongly.
    for tensor in model.parameters():
        tensor.data += 0.2 * torch.randn_like(tensor)
    model.save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(pieces) + "\n")


def write_results(folder: Path, out: Path) -> None:
    tokeniser = BertTokenizer.from_pretrained(folder)
    model = BertModel.from_pretrained(folder).eval()
    lines = []
    for text in TEXTS:
        # Our sequences have no closing [SEP].
        ids = torch.tensor([tokeniser(text)["input_ids"][:-1][:129]])
        first = model(ids).last_hidden_state[0, 0].tolist()
        lines.append(json.dumps([text, [round(value, 4) for value in first]]))
    out.write_text("[\n" + ",\n".join(lines) + "\n]\n")


write_small(HERE / "small")
write_results(HERE / "small", HERE / "small.json")
write_results(Path(sys.argv[1]), HERE / "google.json")
