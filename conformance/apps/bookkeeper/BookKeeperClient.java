import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.Collections;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.bookkeeper.client.BookKeeper;
import org.apache.bookkeeper.client.BookKeeper.DigestType;
import org.apache.bookkeeper.client.BookKeeperAdmin;
import org.apache.bookkeeper.client.LedgerHandle;
import org.apache.bookkeeper.conf.ClientConfiguration;
import org.apache.bookkeeper.conf.ServerConfiguration;
import org.apache.bookkeeper.net.BookieId;

/** Writes one ledger, with each entry on two bookies, and reads it back. */
public final class BookKeeperClient {
    private static final byte[] PASSWORD = {};

    private final String uri;
    private BookKeeper client;
    private LedgerHandle ledger;
    private int acknowledged;

    public BookKeeperClient(String uri) {
        this.uri = uri;
    }

    public void format() throws Exception {
        ServerConfiguration conf = new ServerConfiguration().setMetadataServiceUri(uri).setZkTimeout(20_000);
        Driver.expect("formatted", BookKeeperAdmin.initNewCluster(conf), true);
    }

    /** Returns the addresses of the two bookies that the ledger starts on. */
    public String create() throws Exception {
        client = new BookKeeper(new ClientConfiguration().setMetadataServiceUri(uri).setZkTimeout(20_000));
        ledger = client.createLedger(2, 2, 2, DigestType.CRC32, PASSWORD);
        List<BookieId> bookies = ledger.getLedgerMetadata().getEnsembleAt(0);
        return bookies.get(0) + " " + bookies.get(1);
    }

    public void write() throws Exception {
        for (int end = acknowledged + 100; acknowledged < end; acknowledged++) {
            ledger.addEntry(entry(acknowledged).getBytes(UTF_8));
        }
    }

    /** Takes the ledger from its writer, checks it against what was acknowledged, and returns how many entries that is. */
    public int recover() throws Exception {
        LedgerHandle reader = client.openLedger(ledger.getId(), DigestType.CRC32, PASSWORD);
        List<String> entries = Collections.list(reader.readEntries(0, reader.getLastAddConfirmed())).stream()
                .map(entry -> new String(entry.getEntry(), UTF_8)).toList();
        Driver.expect("entries", entries, IntStream.range(0, acknowledged).mapToObj(BookKeeperClient::entry).toList());
        reader.close();
        return acknowledged;
    }

    /** Waits until no part of the ledger counts on a bookie. */
    public void awaitReplaced(String bookie) throws Exception {
        Driver.await("the replacement of " + bookie, () -> client.getLedgerMetadata(ledger.getId()).get()
                .getAllEnsembles().values().stream().noneMatch(bookies -> bookies.contains(BookieId.parse(bookie))));
    }

    private static String entry(int n) {
        return "entry " + n;
    }
}
