"""Reading text: words, stems, synonyms, sentences and intent. Nothing here knows of a catalog."""
