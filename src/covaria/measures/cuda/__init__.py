"""The forms of measures that run on a GPU. `measures.devices` hands them out."""
