"""PDF: from glyphs and rules on a page to paragraphs, headings and tables."""
