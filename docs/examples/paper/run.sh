# Run it in this folder. For the real thing, give data.root=DIR in place of --toy, and drop toy/.
set -e
evdeblur reproduce table.yaml --toy
evdeblur figure edi EFNet=runs/toy/efnet/gopro "CMTA trained longer=runs/toy/longer" \
    Ours=runs/toy/ours test.edi_threshold=auto --trust deformable.py -o runs/toy/figure.pdf
