"""A bar chart of speed ratios, as SVG."""

LEFT, WIDTH, ROW = 150, 420, 24


def ratio_chart(gains):
    """`gains` is {case: (how many times faster, the fastest peer)}."""
    unit, height = WIDTH / max(ratio for ratio, _ in gains.values()), ROW * (len(gains) + 2)
    marks = [
        f'<text x="{LEFT}" y="18" font-weight="bold">Times faster than the fastest peer</text>'
    ]
    for row, (title, (ratio, peer)) in enumerate(gains.items(), 2):
        y, length = row * ROW, ratio * unit
        marks += [
            f'<text x="{LEFT - 8}" y="{y}" text-anchor="end">{title}</text>',
            f'<rect x="{LEFT}" y="{y - 13}" width="{length:.1f}" height="17" fill="#2563c9"/>',
            f'<text x="{LEFT + max(length, unit) + 6:.1f}" y="{y}">{ratio:.1f}× {peer}</text>',
        ]
    marks.append(f'<path d="M{LEFT + unit:.1f} 30V{height - 14}" stroke="#e07b16"/>')
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{LEFT + WIDTH + 140}" height="{height}" '
        'font-family="sans-serif" font-size="13">\n<rect width="100%" height="100%" fill="#fff"/>\n'
        + "\n".join(marks)
        + "\n</svg>\n"
    )
