import sys

from crdcgan.cli import main

sys.exit(main())
