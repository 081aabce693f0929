"""From the JSON of API objects to the model's values. `kinds.KINDS` lists what can be decoded."""
